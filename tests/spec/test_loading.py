import pytest
from hypothesis import given
from hypothesis import strategies as st

from engine.errors import UserError
from engine.spec.dotted import flatten
from engine.spec.fields import FIELDS
from engine.spec.loading import load
from engine.spec.preset_files import preset_paths
from engine.spec.templates import fill
from scripts.settings_page import PAGE, page


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("hint.sorce=self", "hint.sorce: there is no such setting; the nearest is hint.source"),
        ("learning_rate=1", "the nearest is train.learning_rate"),
        ("hint.source=placeob", "hint.source: 'placeob' is not one of .* the nearest is placebo"),
        ("epochs=many", "epochs: should be a valid integer, not 'many'"),
        ("epochs=true", "epochs: should be a valid integer"),
        ("window.tokens=0", "window.tokens: should be greater than or equal to 1, not 0"),
        ("train.learning_rate=nan", "train.learning_rate: should be a finite number"),
        (
            "prompts.attempt={problme}",
            r"prompts.attempt: has no placeholder \{problme\}; the nearest is \{problem\}",
        ),
        ("prompts.hint_at_step=Think again", r"prompts.hint_at_step: must contain \{hint\}"),
        ("model=gpt2", "model: there is no such setting; the nearest is model.name"),
        ("hint.source=writer", "writer.model: must be set"),
        ("teacher.weights=curent", "the nearest is current"),
        ("writer.url=https://me:secret@example.com/v1", "may hold no password"),
        ("writer.key_variable=sk-abc", "and not the key itself"),
        ("prompts.solution=Here: {hint}", r"prompts.solution: has no placeholder \{hint\}"),
        ("epochs", "write KEY=VALUE"),
    ],
)
def test_a_wrong_key_or_value_is_refused_by_name(override, message):
    with pytest.raises(UserError, match=message):
        load("practice", [override])


def test_every_fault_is_reported_at_once():
    with pytest.raises(UserError) as refusal:
        load("custom", ["epochs=-1", "sed=3"])
    assert set(refusal.value.faults) == {"epochs", "sed", "model.name"}


def test_a_misspelt_preset_gets_the_nearest():
    with pytest.raises(UserError, match="the nearest preset is practice"):
        load("practise")


def test_set_beats_the_file_which_beats_its_preset(tmp_path):
    path = tmp_path / "mine.toml"
    path.write_bytes(b'\xef\xbb\xbfpreset = "practice"\r\nepochs = 9\r\nseed = 1\r\n[lora]\r\nrank = 2\r\n')
    settings = load(str(path), ["seed=3", "train.learning_rate=.5", "data.train_limit=none"])
    assert (settings.model.name, settings.epochs, settings.seed, settings.lora.rank) == ("practice", 9, 3, 2)
    assert (settings.train.learning_rate, settings.data.train_limit) == (0.5, None)


def test_paths_are_relative_to_where_they_were_written(tmp_path, monkeypatch):
    (tmp_path / "study").mkdir()
    (tmp_path / "study/mine.toml").write_text('preset = "practice"\ndata.train = "a.json"')
    monkeypatch.chdir(tmp_path)
    data = load("study/mine.toml", ["data.eval=b.json"]).data
    assert (data.train, data.eval) == (str(tmp_path / "study/a.json"), str(tmp_path / "b.json"))


def test_broken_toml_is_refused_with_its_line(tmp_path):
    (tmp_path / "bad.toml").write_text("epochs = 1\nseed =\n")
    with pytest.raises(UserError, match=r"bad.toml cannot be read as TOML.*line 2"):
        load(str(tmp_path / "bad.toml"))


def test_none_is_a_hint_source_and_not_a_missing_value():
    assert load("practice", ["hint.source=none"]).hint.source == "none"


@pytest.mark.parametrize("preset", preset_paths("models"))
def test_a_presets_values_survive_being_spelled_out(preset):
    settings = load(preset, ["model.name=practice"])
    spelled = [f"{key}={FIELDS[key].spell(value)}" for key, value in flatten(settings.model_dump()).items()]
    assert load("custom", spelled) == settings


@given(st.text(min_size=1))
def test_any_text_survives_set(text):
    assert load("practice", [f"hint.placebo={FIELDS['hint.placebo'].spell(text)}"]).hint.placebo == text


def test_braces_in_a_template_or_a_value_stay_text():
    assert fill(r"{problem} \boxed{} {hint}", problem="{hint}", hint="h") == r"{hint} \boxed{} h"


def test_the_settings_page_is_current():
    assert PAGE.read_text(encoding="utf-8") == page(), "run `make docs`"

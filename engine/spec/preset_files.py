"""Where the presets are, and what each is for."""

from pathlib import Path

PRACTICE_MODEL = "practice"
PRACTICE_FOLDER = Path(__file__).parents[1] / "models" / PRACTICE_MODEL
KINDS = ("models", "methods", "studies")


def preset_paths(*kinds: str) -> dict[str, Path]:
    folder = Path(__file__).parent / "presets"
    return {path.stem: path for kind in kinds or KINDS for path in sorted((folder / kind).glob("*.toml"))}


def preset_summary(name: str) -> str:
    """A preset opens with one line of comment that says what it is for."""
    return preset_paths()[name].read_text(encoding="utf-8").partition("\n")[0].removeprefix("# ")


def model_source(name: str) -> str:
    """What transformers is to load."""
    return str(PRACTICE_FOLDER) if name == PRACTICE_MODEL else name

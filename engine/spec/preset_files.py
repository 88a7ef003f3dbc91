"""Where the presets are, and what each is for."""

from pathlib import Path

PRACTICE_MODEL = "practice"


def preset_paths() -> dict[str, Path]:
    return {path.stem: path for path in sorted((Path(__file__).parent / "presets").glob("*.toml"))}


def preset_summary(name: str) -> str:
    """A preset opens with one line of comment that says what it is for."""
    return preset_paths()[name].read_text(encoding="utf-8").partition("\n")[0].removeprefix("# ")

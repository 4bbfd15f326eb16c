"""One of the questions that open the report, with its answer."""

from typing import Literal, NamedTuple

Tone = Literal["good", "plain", "warning"]


class Answer(NamedTuple):
    question: str
    verdict: str
    """A few words, without a full stop."""
    detail: str
    tone: Tone = "plain"

    @property
    def text(self) -> str:
        return f"{self.verdict}. {self.detail}".strip()


def sentences(*parts: str | None) -> str:
    """Join those sentences that apply."""
    return " ".join(filter(None, parts))

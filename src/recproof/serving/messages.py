"""What callers send and get. The OpenAPI page is made from these."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

from recproof.data.ids import tidied
from recproof.store.events import ASSIGNMENT, IMPRESSION

MAX_OFFSET = 1000


def _number_as_text(given: Any) -> Any:
    """JSON has one kind of number, so 7 may come as 7.0."""
    whole = type(given) is float and given.is_integer() and abs(given) < 2**53
    return str(int(given)) if whole or type(given) is int else given


def _tidy(text: str) -> str:
    """As in a log, so that one person is one user in the model, in the split and in the events."""
    if not (settled := tidied(text, "the request")):
        raise ValueError("an id can't be empty")
    return settled


def _own_event(name: str) -> str:
    if name.lower() in (IMPRESSION, ASSIGNMENT):
        raise ValueError("the server records these itself")
    return name.lower()


Id = Annotated[
    str,
    Field(min_length=1, max_length=1000),
    BeforeValidator(_number_as_text),
    AfterValidator(_tidy),
]
Number = Annotated[float, Field(ge=-1e12, le=1e12)]


class Message(BaseModel):
    """A misspelt key is refused, since a `blocked` that was ignored would show the item."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)


class Length(Message):
    k: int = Field(10, ge=1)
    """How many to give. The server has a limit, 100 by default."""


class Page(Length):
    offset: int = Field(0, ge=0, le=MAX_OFFSET)
    """How many to skip, for later pages."""
    blocked: list[Id] = Field(default_factory=list)
    """Items to leave out, as in `blocked=A&blocked=B` or `blocked=A,B`. The list is still full."""


class ForUser(Page):
    user: Id
    """A user whom the model doesn't know gets the fallback."""


class ForVisitor(Page):
    history: list[Id] | dict[Id, Number]
    """Items, oldest first, or ratings by item. They stand in for any history that is known."""
    user: Id | None = None
    """A user or cookie id. Without one, the visitor takes no part in an experiment."""


class ForUsers(Page):
    users: list[Id] = Field(min_length=1)


class ForItem(Page):
    item: Id


class ForAudience(Length):
    item: Id


class Event(Message):
    user: Id
    event: Annotated[
        str, Field(pattern=r"^[A-Za-z][A-Za-z0-9_-]{0,63}$"), AfterValidator(_own_event)
    ]
    """Such as click or purchase."""
    item: Id | None = None
    value: Number | None = None
    """What a purchase was worth."""
    rating: Number | None = None


Events = Annotated[
    list[Event],
    BeforeValidator(
        lambda given: [given] if isinstance(given, dict) else given,
        json_schema_input_type=Event | list[Event],
    ),
]


class Scored(BaseModel):
    item: str
    score: float | None = Field(description="Null where popularity filled the slot.")


class Answer(BaseModel):
    items: list[Scored]
    version: str | None = Field(description="Null for the holdout arm, which gets no list.")
    arm: str | None = Field(None, description="Only during an experiment.")


class UsersAnswer(Answer):
    user: str


class Answers(BaseModel):
    lists: list[UsersAnswer]


class ScoredUser(BaseModel):
    user: str
    score: float


class Audience(BaseModel):
    users: list[ScoredUser]
    version: str


class Recorded(BaseModel):
    recorded: int


class Health(BaseModel):
    status: Literal["ok", "degraded"]
    version: str
    challenger: str | None
    experiment: str | None
    problems: list[str] = Field(description="What was refused or failed. The log says why.")


class Problem(BaseModel):
    detail: str


def explained(errors: Any) -> str:
    """Pydantic's first complaints, without the input, which may be huge or not valid text."""
    if errors[0]["type"] == "json_invalid" or isinstance(errors[0].get("input"), bytes):
        return "Send the body as JSON, with the header Content-Type: application/json."
    said = (f"{'.'.join(map(str, one['loc']))[:80]}: {one['msg']}" for one in errors[:3])
    return "; ".join(said).encode(errors="replace").decode()

"""The agents' tools. Frameworks turn the docstrings into tool descriptions."""

from pydantic import BaseModel


class CarrierDownError(Exception):
    pass


class Traveller(BaseModel):
    name: str
    staff_number: int


class Expense(BaseModel):
    amount: float
    nights: int
    approved: bool
    traveller: Traveller


def find_train(origin: str, destination: str) -> str:
    """Find a train."""
    return f"IC 512 leaves {origin} for {destination} at 09:14"


def reserve_seat(train: str) -> str:
    """Reserve a seat."""
    return f"Seat 41 on {train}"


def get_forecast(city: str) -> str:
    """Get the weather."""
    return f"Light rain in {city}"


def define_word(word: str) -> str:
    """Define a word."""
    return f"{word}: a kind of boat"


def get_exchange_rate(currency: str) -> str:
    """Get a rate."""
    return f"1 {currency} = 1.08 USD"


def track_parcel(parcel: str) -> str:
    """Track a parcel."""
    raise CarrierDownError("carrier API answered 502 Bad Gateway")


def search_wiki(query: str, limit: int) -> str:
    """Search the wiki."""
    return "No pages found"


def file_expense(expense: Expense) -> str:
    """File an expense."""
    return "Filed as EX-77"


def read_contract(contract: str) -> str:
    """Read a contract."""
    return f"{contract} renews every year"


def ping_host(host: str) -> str:
    """Ping a host."""
    return f"{host} is up"


def archive_ticket(ticket: int) -> str:
    """Archive a ticket."""
    return "Archived"


def issue_refund(order: str) -> str:
    """Refund an order."""
    return f"Refunded {order}"

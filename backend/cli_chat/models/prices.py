"""What a call costs, by the price list that genai-prices ships. Nothing is fetched.

This is slow to import, so `RemoteModel` does it while it waits for the reply.
"""

from contextlib import suppress

from genai_prices import Usage as PricedUsage
from genai_prices import calc_price, data  # noqa: F401 - `data` would load on the first call

from cli_chat.core.messages import ReplyDetails, Usage


def cost(model: str, url: str, usage: Usage, details: ReplyDetails) -> float | None:
    """Return US dollars, or None if the list lacks the model.

    The price is that of the host at `url`. Behind an unknown gateway, it is the model's maker's.
    """
    read = min(details.cached_tokens, usage.input)
    tokens = PricedUsage(
        input_tokens=usage.input,
        cache_read_tokens=read,
        cache_write_tokens=min(details.cache_write_tokens, usage.input - read),
        output_tokens=usage.output,
    )
    names = [name for name in (details.model, model) if name]
    at_host = [(name, url) for name in names]
    at_maker = [(name.rpartition("/")[2], None) for name in names]
    for name, host in (*at_host, *at_maker):
        with suppress(LookupError, ValueError):
            return float(calc_price(tokens, name, provider_api_url=host).total_price)
    return None

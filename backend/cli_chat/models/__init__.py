"""Language models behind HTTP: OpenAI and its compatibles, Azure OpenAI and Anthropic."""

from difflib import get_close_matches

from cli_chat.core.errors import UsageError
from cli_chat.core.settings import Settings
from cli_chat.core.text import printable, shorten
from cli_chat.core.turn import OFFLINE
from cli_chat.models.base import Model

__all__ = ["Model", "open_model"]

_PROVIDERS = ("openai", "azure", "anthropic")


def open_model(name: str, settings: Settings) -> Model | None:
    """Return the model `provider:NAME`, or None for `offline`. Nothing is sent yet."""
    name = name.strip()
    if name.lower() == OFFLINE:
        return None
    provider, _, model = (part.strip() for part in name.partition(":"))
    provider = provider.lower()
    if provider not in _PROVIDERS or not model or not model.isprintable():
        shown = printable(shorten(settings.redact(name), 80))
        raise UsageError(f"There is no model '{shown}'. {_remedy(shown)}")

    # Loaded here since an offline run does without them.
    from cli_chat.models import endpoints
    from cli_chat.models.anthropic import Messages
    from cli_chat.models.client import RemoteModel
    from cli_chat.models.openai_chat import ChatCompletions
    from cli_chat.models.openai_responses import Responses
    from cli_chat.models.prompt_cache import takes_openai_marks

    if provider == "anthropic":
        return RemoteModel(name, Messages(model), endpoints.anthropic(settings), settings)
    responses = endpoints.uses_responses_api(provider, settings)
    operation = "responses" if responses else "chat/completions"
    if provider == "azure":
        endpoint = endpoints.azure(settings, operation, model)
    else:
        endpoint = endpoints.openai(settings, operation)
    protocol = (Responses if responses else ChatCompletions)(model, takes_openai_marks(model))
    return RemoteModel(name, protocol, endpoint, settings)


def _remedy(name: str) -> str:
    word, colon, rest = name.partition(":")
    word = word.lower()
    if word in ("ollama", "vllm", "llamacpp", "llama.cpp", "openrouter"):
        return "Write openai:NAME, and set OPENAI_BASE_URL to that server's address."
    if word.startswith("claude"):
        return f"Did you mean anthropic:{rest or name}?"
    if word.startswith("gpt"):
        return f"Did you mean openai:{name}?"
    if nearest := get_close_matches(word, _PROVIDERS if rest else [OFFLINE], n=1, cutoff=0.7):
        return f"Did you mean {nearest[0]}{colon}{rest}?"
    return "Write offline, openai:NAME, azure:DEPLOYMENT or anthropic:NAME."

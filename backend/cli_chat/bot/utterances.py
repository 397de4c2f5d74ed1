"""Kinds of message that rules recognise better than a classifier, in English and French."""

import re
from typing import Literal

from cli_chat.core.text import fold

Pleasantry = Literal["hello", "thanks", "goodbye"]

# Every pattern reads the output of `_plain`. Longer messages are none of these kinds.
_LONGEST = 600

_FILLER = (
    r"(?:there|all|everyone|team|again|so much|very much|a lot|beaucoup|bien|a vous|a tous"
    r"|ok|okay|great|perfect|cool|super|parfait|d'accord|for (?:your|the) help"
    r"|how are you(?: doing)?(?: today)?|how's it going|(?:comment )?ca va|comment allez vous)"
)
_PLEASANTRIES: dict[Pleasantry, str] = {
    "goodbye": r"(?:good ?)?bye|see you|have a nice day"
    r"|au revoir|a bientot|bonne (?:journee|soiree)",
    "thanks": r"(?:many )?thanks|thank you|thx|cheers|merci",
    "hello": r"hi|hiya|hello|hey|howdy|greetings|good (?:morning|afternoon|evening|day)"
    r"|bonjour|bonsoir|salut|coucou",
}
_ONLY_PLEASANTRIES = rf"(?:(?:{'|'.join(_PLEASANTRIES.values())}|{_FILLER})(?: |$))+"
_QUESTION_OPENING = (
    r"(?:(?:and|but|so|wait|first|also|actually|et|mais|d'abord) )*"
    r"(?:what|what's|which|who|when|where|why|how|is|are|do|does|did|can|could|will|would"
    r"|tell me|explain|quel|quels|quelle|quelles|que|qu'est|qui|quand|ou|pourquoi|comment|combien"
    r"|est ce|c'est quoi|y a t il|\w+ez vous|puis je|peut on|parlez moi)\b"
)
_DEMO = r"(?:demo|demonstration)\b(?! (?:page|video|site|account|data|mode|version))"
_DEMO_REQUEST = (
    r"\b(?:book|schedule|arrange|request|organi[sz]e|set up|sign (?:me |us )?up for|get|have|see"
    r"|want|like|love|need|interested in|(?:give|show) (?:me|us)"
    r"|reserver|planifier|organiser|programmer|demander|avoir|obtenir|voir|faire|assister a"
    r"|veux|voulons|voudrais|voudrions|souhaite|souhaitons|souhaiterais|j'aimerais|aimerions)"
    rf"(?: (?:me|us))?(?: (?:a|an|my|our|une|ma|notre)(?: [\w']+){{0,2}})? {_DEMO}"
    rf"|^(?:a |une )?{_DEMO}(?: please| svp| s'il vous plait)?$"
)
_ABOUT_A_DEMO = (
    r"\b(?:don't|do not|not|never|without|cancel|already|pas|sans|annuler|deja)\b"
    r"|^(?:what|why|how (?:long|much)|(?:do|does|must|should) (?:i|we|it|you have)|is|combien"
    r"|pourquoi|faut il|dois je)\b"
)
_BACKING_OUT = (
    r"^(?:actually |sorry |oh )?(?:no|nope|non|cancel|stop|annuler|annule|annulez|later|plus tard)"
    r"(?: (?:it|that|please|thanks|thank you|merci|svp))*$"
    r"|\b(?:never ?mind|forget (?:it|that|about it)|no thanks|no thank you|not (?:right )?now"
    r"|maybe later|not interested|changed my mind|rather not|back out|(?:want|like) to cancel$"
    r"|(?:don't|do not|no longer) (?:want|need) (?:it|one|to (?:book|give|share)|(?:a|the) demo)"
    r"|(?:cancel|forget|skip|drop|annulez?r?) (?:the |my |this |that |la |ma |cette )?"
    r"(?:demo|booking|reservation)"
    r"|non merci|laissez? tomber|pas maintenant|change d'avis|pas interesse|je ne veux p(?:as|lus))"
)
_AGREEMENT = (
    r"(?:(?:yes|yeah|yep|sure|ok|okay|please|why not|sounds good|let's do it|oui|volontiers"
    r"|d'accord|avec plaisir|pourquoi pas|merci|thanks)(?: |$))+"
)


def pleasantry(message: str) -> Pleasantry | None:
    """Which kind, if the message holds nothing else."""
    words = _plain(message)
    if not re.fullmatch(_ONLY_PLEASANTRIES, words):
        return None
    kinds = (kind for kind, said in _PLEASANTRIES.items() if re.search(rf"\b(?:{said})\b", words))
    return next(kinds, "hello" if is_question(message) else "thanks")


def is_question(message: str) -> bool:
    return "?" in message or bool(re.match(_QUESTION_OPENING, _plain(message)))


def asks_for_demo(message: str) -> bool:
    """True for "Can I book a demo?", and false for "How long does it take to get a demo?"."""
    clauses = map(_plain, re.split(r"[.!?;,\n]", message[:_LONGEST]))
    return any(
        re.search(_DEMO_REQUEST, clause) and not re.search(_ABOUT_A_DEMO, clause)
        for clause in clauses
    )


def accepts_demo(message: str, offer: str) -> bool:
    """Whether the message is a yes to an answer that ended by proposing a demo."""
    last_sentence = re.split(r"[.!\n]", offer.strip())[-1]
    proposed = last_sentence.endswith("?") and re.search(_DEMO, _plain(last_sentence))
    return bool(proposed and re.fullmatch(_AGREEMENT, _plain(message)))


def backs_out(message: str) -> bool:
    return bool(re.search(_BACKING_OUT, _plain(message)))


def _plain(message: str) -> str:
    """Folded words with single spaces between them."""
    return " ".join(re.findall(r"[\w']+", fold(message))) if len(message) <= _LONGEST else ""

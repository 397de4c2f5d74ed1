"""How the built-in bot answers a message. Each stage is a file of this package.

understand   the language, a request for a person or a booking, contact details
forms        booking and handoff, as one state machine
retrieve     passages, or an approved answer
write        a model's draft, or quotations
verify       the draft against what it cites
"""

from dataclasses import replace

from cli_chat.bot.base import Events, Request
from cli_chat.bot.builtin import forms
from cli_chat.bot.builtin.resources import Resources
from cli_chat.bot.builtin.retrieve import retrieve
from cli_chat.bot.builtin.understand import classify, understand
from cli_chat.bot.builtin.verify import verify
from cli_chat.bot.builtin.write import write


def respond(request: Request, resources: Resources) -> Events:
    understood = understand(request)
    language = understood.language
    step = forms.next_step(request, understood)

    if step.question:
        asked = replace(request, message=step.question, state=step.state)
        found = yield from retrieve(asked, language, resources)
        step = step.given(is_approved=bool(found.approved), is_near=found.is_near)
        if step.question:
            yield from found.report()
            # Intent and skills come last: they may cost a model call, which forms never need.
            classified = yield from classify(asked, resources, locally=bool(found.approved))
            draft = yield from write(asked, language, found, classified, resources)
            yield from verify(draft)

    yield from step.say()

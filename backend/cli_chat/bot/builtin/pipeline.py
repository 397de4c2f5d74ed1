"""How the built-in bot answers a message. Each stage is a file of this package.

understand   the language, a request for a person or a booking, contact details
forms        booking and handoff, as one state machine
retrieve     passages, with the approved answers among them
write        a model's draft, or quotations
verify       the draft against what it cites
"""

from dataclasses import replace

from cli_chat.bot.base import Events, Request
from cli_chat.bot.builtin.forms import Forms
from cli_chat.bot.builtin.outcome import watch
from cli_chat.bot.builtin.resources import Resources
from cli_chat.bot.builtin.retrieve import retrieve
from cli_chat.bot.builtin.step import Evidence
from cli_chat.bot.builtin.understand import classify, introduce, understand
from cli_chat.bot.builtin.verify import verify
from cli_chat.bot.builtin.write import write


def respond(request: Request, resources: Resources) -> Events:
    yield from introduce(request)
    if request.classify_only:
        yield from classify(request, resources)
        return

    understood = yield from understand(request, resources)
    language, forms = understood.language, Forms(request, understood)
    step = forms.next_step()
    yield from step.commit()

    if step.question:
        asked = replace(request, message=step.question, state=step.state)
        found = yield from retrieve(asked, language, resources)
        step = step.given(Evidence.of(found, request.site))
        if step.question:
            yield from found.report()
            # Intent and skills come this late since they may cost a model call, and forms must not.
            classified = yield from classify(asked, resources, locally=bool(found.approved))
            draft = yield from write(asked, language, found, classified, resources)
            outcome = yield from watch(verify(draft), found, classified)
            step = forms.after_answer(step, outcome)

    yield from step.say()

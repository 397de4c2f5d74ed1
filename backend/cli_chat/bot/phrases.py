"""What the bot says in its own words: in a booking, and when there is no model."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Phrases:
    hello: str
    invitation: str
    welcome: str
    goodbye: str
    unknown: str
    context_noted: str
    off_topic: str
    support: str
    support_at: str
    ask_email: str
    ask_email_again: str
    resume_booking: str
    confirm_booking: str
    drop_booking: str


_BY_LANGUAGE = {
    "en": Phrases(
        hello="Hello!",
        invitation="What would you like to know about {site}?",
        welcome="You're welcome! Ask me anything else about {site}.",
        goodbye="Goodbye, and thanks for stopping by!",
        unknown="I don't know: I couldn't find that on the {site} site.",
        context_noted="Thanks for telling me. What would you like to know about {site}?",
        off_topic="Sorry, I don't know about that. I can only help with questions about {site}.",
        support="I'm sorry about the trouble. Please contact {site} support, who can look into it.",
        support_at="I'm sorry about the trouble. {site} support can look into it: {url}",
        ask_email="Happy to arrange that. What is your email address?",
        ask_email_again=(
            "That doesn't look like an email address. Could you type it again, "
            'like name@example.com? Or say "cancel".'
        ),
        resume_booking="To finish your booking, what is your email address?",
        confirm_booking="Thank you! I have {email} as your address. Continue here: {url}",
        drop_booking="No problem, I've dropped the booking. What else would you like to know?",
    ),
    "fr": Phrases(
        hello="Bonjour !",
        invitation="Que souhaitez-vous savoir sur {site} ?",
        welcome="Avec plaisir ! N'hésitez pas si vous avez d'autres questions sur {site}.",
        goodbye="Au revoir, et merci de votre visite !",
        unknown="Je ne sais pas : je n'ai pas trouvé cette information sur le site {site}.",
        context_noted="Merci pour ces précisions. Que souhaitez-vous savoir sur {site} ?",
        off_topic="Désolé, je ne sais pas. Je ne réponds qu'aux questions sur {site}.",
        support="Désolé pour ce souci. Contactez l'assistance {site}, qui pourra l'examiner.",
        support_at="Désolé pour ce souci. L'assistance {site} pourra l'examiner : {url}",
        ask_email="Avec plaisir. Quelle est votre adresse e-mail ?",
        ask_email_again=(
            "Cela ne ressemble pas à une adresse e-mail. Pouvez-vous la saisir à nouveau, "
            "sous la forme nom@example.com ? Ou dites « annuler »."
        ),
        resume_booking="Pour terminer votre réservation, quelle est votre adresse e-mail ?",
        confirm_booking="Merci ! J'ai noté l'adresse {email}. Continuez ici : {url}",
        drop_booking="Pas de problème, j'annule la réservation. Que souhaitez-vous savoir ?",
    ),
}


def phrases_in(language: str) -> Phrases:
    return _BY_LANGUAGE.get(language, _BY_LANGUAGE["en"])

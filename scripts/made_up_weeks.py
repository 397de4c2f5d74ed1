"""Make up a site's past visitors, for the picture of the inbox. The replies are the bot's own."""

import random

from cli_chat.app.leads import read_leads
from tests.support.weeks import conversation, store

# For the site `demo`, the commonest first. Each line is one subject.
SUBJECTS = """
How much is the Team plan? | what does the team plan cost | Team plan price?
Is there a free trial? | Do you have a free trial | can I try it for free?
Which integrations do you have? | what integrations are there
Is there a discount for charities? | Do charities get a discount? | any discount for a charity
Is my data encrypted? | do you encrypt data
How do I cancel? | How can I cancel my subscription?
Can I pay by PayPal? | do you accept PayPal | Is PayPal accepted?
Do you integrate with Slack? | is there a Slack integration
Where is my data stored? | where do you store data
Do you have an Android app? | is there an app for Android
How much is it per year? | yearly price?
Do you support single sign-on? | Is there SSO?
Are you hiring? | do you have any job openings
Can I get a VAT invoice? | I need an invoice with my VAT number
Do you have a reseller programme? | can we resell your product
How do I reset my password?
Who are your investors?
What is the weather like today?
"""
_NAMES = ["Ann Lee", "Bruno Costa", "Chloé Martin", "Dev Patel", "Eva Novak", "Finn Berg"]
_WISHES = [
    "Please call me back about 40 seats.",
    "Can I book a demo?",
    "I need a quote for 300 staff.",
]


def make_up_weeks(chatbot, subjects, conversations, days=14):
    """Store that many conversations, more of them of late and on the first subjects."""
    chance, service, name = random.Random(1), chatbot.service, chatbot.site.name
    replies = [list(map(chatbot.prompt, wordings)) for wordings in subjects]
    weights = [1 / (rank + 2) for rank in range(len(subjects))]
    leads = [_lead(chatbot, person, wish) for person in _NAMES for wish in _WISHES]
    made = []
    for _ in range(conversations):
        asked = chance.choices(replies, weights, k=chance.choice([1, 1, 1, 2, 2, 3]))
        turns = [chance.choice(each) for each in asked]
        liked = [6, 1, 43] if turns[-1].answered else [0, 1, 7]
        [rating] = chance.choices(["up", "down", None], liked)
        if is_lead := chance.random() < 0.04:
            turns, rating = chance.choice(leads), None
        age = min(chance.triangular(0, 3 * days, 0) % days, days)
        made.append(conversation(name, turns, days_ago=age, rating=rating))
        if is_lead:
            service.leads.add_missing(read_leads(service, [each.unpack() for each in made[-1]]))
    store(service.history, made)


def demo_subjects():
    return [line.split(" | ") for line in SUBJECTS.strip().splitlines()]


def _lead(chatbot, person, wish):
    chat, address = chatbot.chat(), f"{person.split()[-1].lower()}@example.com"
    return [chat.prompt(wish), chat.prompt(f"My name is {person}, {address}")]

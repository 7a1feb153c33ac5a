"""A generated German-English corpus that needs no download and isn't word for word.

German marks case on articles and adjectives, puts the finite verb second in a main clause and last in a
subordinate one, and splits separable verbs. English has its own order, and often two right wordings.
"""

import random
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from payoff.atomic import write_text

PART_SIZES = {"train": 6000, "valid": 200, "test": 300}
SHORTEST, LONGEST = 5, 14
NOMINATIVE, ACCUSATIVE, DATIVE = range(3)


class Noun(NamedTuple):
    german: str
    gender: str  # m, f, n, or p for a plural
    english: str  # here and below, "/" separates right translations, the usual one first


class Verb(NamedTuple):
    german: str  # third person singular, infinitive, participle, and a separable prefix if any
    english: str  # third person singular, infinitive, past
    person_case: int | None = None  # the case of an object that is a person
    things: Sequence[Noun] = ()  # what an accusative object can be


class Phrase(NamedTuple):
    german: str
    english: str
    plural: bool = False


def _nouns(entries: str) -> list[Noun]:
    return [Noun(*entry.split()) for entry in entries.split(",")]


PEOPLE = _nouns(
    "Mann m man, Frau f woman, Kind n child/kid, Lehrer m teacher, Mädchen n girl, Eltern p parents,"
    "Freund m friend, Ärztin f doctor, Frauen p women, Koch m cook/chef, Schwester f sister,"
    "Bruder m brother, Nachbarn p neighbours, Tante f aunt, Bäcker m baker, Studenten p students"
)
TEXTS = _nouns("Buch n book, Brief m letter, Zeitung f newspaper/paper, Roman m novel, Karten p cards")
FOOD = _nouns("Kuchen m cake, Suppe f soup, Brot n bread, Apfel m apple, Kartoffeln p potatoes")
OPENINGS = _nouns("Tür f door, Fenster n window, Koffer m suitcase, Flasche f bottle, Schrank m cupboard")
GOODS = _nouns("Tasche f bag, Ball m ball, Fahrrad n bicycle/bike, Blumen p flowers, Bild n picture/painting")

VERBS = [
    Verb("kauft kaufen gekauft", "buys buy bought", things=GOODS + FOOD),
    Verb("ruft rufen gerufen an", "calls call called/phones phone phoned", ACCUSATIVE),
    Verb("gibt geben gegeben", "gives give gave", DATIVE, TEXTS + GOODS),
    Verb("hilft helfen geholfen", "helps help helped", DATIVE),
    Verb("macht machen gemacht auf", "opens open opened", things=OPENINGS),
    Verb("liest lesen gelesen", "reads read read", things=TEXTS),
    Verb("sieht sehen gesehen", "sees see saw", ACCUSATIVE),
    Verb("macht machen gemacht zu", "closes close closed/shuts shut shut", things=OPENINGS),
    Verb("isst essen gegessen", "eats eat ate", things=FOOD),
    Verb("zeigt zeigen gezeigt", "shows show showed", DATIVE, GOODS + TEXTS),
    Verb("lädt laden geladen ein", "invites invite invited", ACCUSATIVE),
    Verb("macht machen gemacht", "makes make made", things=FOOD[:3]),
    Verb("dankt danken gedankt", "thanks thank thanked", DATIVE),
    Verb("bringt bringen gebracht mit", "brings bring brought", things=FOOD + GOODS),
    Verb("sucht suchen gesucht", "looks_for look_for looked_for", things=GOODS + TEXTS),
    Verb("hört hören gehört zu", "listens_to listen_to listened_to", DATIVE),
    Verb("schickt schicken geschickt", "sends send sent", DATIVE, TEXTS),
]
MODALS = [("will wollen", "wants_to want_to"), ("muss müssen", "must must/has_to have_to"), ("kann können", "can can")]
PERSON_ADJECTIVES = [("jung", "young"), ("alt", "old"), ("nett", "nice/kind"), ("klug", "clever/smart")]
THING_ADJECTIVES = [("klein", "small/little"), ("groß", "big/large"), ("alt", "old"), ("schön", "lovely")]
PRESENT_TIMES = [("heute", "today"), ("jetzt", "now"), ("am Abend", "in the evening")]
PAST_TIMES = [("gestern", "yesterday"), ("am Montag", "on Monday"), ("letzte Woche", "last week")]
PLACES = [
    ("im Garten", "in the garden"),
    ("in der Stadt", "in town/in the city"),
    ("zu Hause", "at home"),
    ("in der Küche", "in the kitchen"),
    ("am Bahnhof", "at the station"),
]
CONJUNCTIONS = [("weil", "because/since"), ("obwohl", "although/though")]
OPENERS = [("ich glaube", "I think/I believe"), ("wir wissen", "we know"), ("es ist gut", "it is good")]
SUBJECT_PRONOUNS = [Phrase("er", "he"), Phrase("sie", "she"), Phrase("wir", "we", plural=True)]

# By gender, then by case.
DEFINITE = {"m": "der den dem", "f": "die die der", "n": "das das dem", "p": "die die den"}
POSSESSIVE = {"m": "mein meinen meinem", "f": "meine meine meiner", "n": "mein mein meinem", "p": "meine meine meinen"}
ENDINGS_AFTER_DEFINITE = {"m": "e en en", "f": "e e en", "n": "e e en", "p": "en en en"}
ENDINGS_AFTER_POSSESSIVE = {"m": "er en en", "f": "e e en", "n": "es es en", "p": "en en en"}


class Clause(NamedTuple):
    """The German parts, which each kind of sentence orders in its own way, and the English."""

    subject: str
    finite: str
    time: str
    middle: str
    prefix: str  # of a finite separable verb
    nonfinite: str
    english_core: str
    english_time: str

    @property
    def english(self) -> str:
        return _words(self.english_core, self.english_time)

    def verb_second(self, first: str = "") -> str:
        """A main clause. If something else comes first, the subject follows the verb."""
        opening = (first, self.finite, self.subject) if first else (self.subject, self.finite)
        return _words(*opening, self.time, self.middle, self.prefix, self.nonfinite)

    def verb_final(self) -> str:
        return _words(self.subject, self.time, self.middle, self.nonfinite, self.prefix + self.finite)


class Grammar:
    def __init__(self, seed: int) -> None:
        self._random = random.Random(seed)

    def sentence(self) -> tuple[str, str]:
        past, kind = self._chance(0.35), self._random.random()
        main = self._clause(past, detail=0.45 if kind < 0.7 else 0.1)
        if kind < 0.5 and main.time and self._chance(0.6):
            german = main._replace(time="").verb_second(first=main.time)
            english = _words(main.english_time, main.english_core) if self._chance(0.8) else main.english
        elif kind < 0.5:
            german, english = main.verb_second(), main.english
        elif kind < 0.7:
            opener = self._phrase(OPENERS)
            german = f"{opener.german}, dass {main.verb_final()}"
            english = f"{opener.english} that {main.english}"
        else:
            link, reason = self._phrase(CONJUNCTIONS), self._clause(past, detail=0.1)
            german, english = f"{link.german} {reason.verb_final()}", f"{link.english} {reason.english}"
            if self._chance(0.5):
                german, english = f"{main.verb_second()}, {german}", f"{main.english} {english}"
            else:
                german, english = main.verb_second(first=f"{german},"), f"{english}, {main.english}"
        return _as_sentence(german), _as_sentence(english.replace("_", " "))

    def _clause(self, past: bool, detail: float) -> Clause:
        """`detail` is the chance of each optional part."""
        pronoun = self._chance(0.6 - detail)
        subject = self._pick(SUBJECT_PRONOUNS) if pronoun else self._noun_phrase(PEOPLE, NOMINATIVE, detail)
        number = int(subject.plural)
        verb = self._pick(VERBS)
        singular, infinitive, participle, prefix = [*verb.german.split(), ""][:4]
        english_forms = self._wording(verb.english).split()
        if past:
            finite, nonfinite, prefix = ("hat", "haben")[number], prefix + participle, ""
            english_verb = english_forms[2]
        elif self._chance(0.3):
            modal = self._phrase(MODALS)
            finite, nonfinite, prefix = modal.german.split()[number], prefix + infinitive, ""
            english_verb = f"{modal.english.split()[number]} {english_forms[1]}"
        else:
            finite, nonfinite, english_verb = (singular, infinitive)[number], "", english_forms[number]
        objects, nothing = self._objects(verb, detail), Phrase("", "")
        time = self._phrase(PAST_TIMES if past else PRESENT_TIMES) if self._chance(detail) else nothing
        place = self._phrase(PLACES) if self._chance(detail * 0.7) else nothing
        middle = _words(place.german, objects.german)
        english = _words(subject.english, english_verb, objects.english, place.english)
        return Clause(subject.german, finite, time.german, middle, prefix, nonfinite, english, time.english)

    def _objects(self, verb: Verb, detail: float) -> Phrase:
        if verb.person_case is None:
            return self._noun_phrase(verb.things, ACCUSATIVE, detail)
        person = self._noun_phrase(PEOPLE, verb.person_case, detail)
        if not verb.things:
            return person
        thing = self._noun_phrase(verb.things, ACCUSATIVE, detail)
        english = self._wording(f"{thing.english} to {person.english}/{person.english} {thing.english}")
        return Phrase(f"{person.german} {thing.german}", english)

    def _noun_phrase(self, nouns: Sequence[Noun], case: int, detail: float) -> Phrase:
        noun = self._pick(nouns)
        english_article = self._pick(["the", "the", "a", "my"])
        if english_article == "a" and (noun.gender == "p" or noun.german == "Brot"):
            english_article = "the"
        definite = english_article == "the"
        article = (DEFINITE if definite else POSSESSIVE)[noun.gender].split()[case]
        german, english = noun.german, self._wording(noun.english)
        if self._chance(detail):
            adjective = self._phrase(PERSON_ADJECTIVES if nouns is PEOPLE else THING_ADJECTIVES)
            endings = (ENDINGS_AFTER_DEFINITE if definite else ENDINGS_AFTER_POSSESSIVE)[noun.gender]
            german = f"{adjective.german}{endings.split()[case]} {german}"
            english = f"{adjective.english} {english}"
        if english_article == "a":
            article = article.removeprefix("m")  # "ein" declines like "mein"
            english_article = "an" if english[0] in "aeiou" else "a"
        return Phrase(f"{article} {german}", f"{english_article} {english}", noun.gender == "p")

    def _phrase(self, entries: Sequence[tuple[str, str]]) -> Phrase:
        german, english = self._pick(entries)
        return Phrase(german, self._wording(english))

    def _wording(self, translations: str) -> str:
        return translations.split("/")[0 if self._chance(0.8) else -1]

    def _pick[Choice](self, choices: Sequence[Choice]) -> Choice:
        """Early entries are commoner, so that some words are rare, as in real text."""
        return choices[int(len(choices) * self._random.random() ** 1.6)]

    def _chance(self, probability: float) -> bool:
        return self._random.random() < probability


def _words(*parts: str) -> str:
    return " ".join(filter(None, parts))


def _as_sentence(text: str) -> str:
    return f"{text[0].upper()}{text[1:]}."


def generate(count: int, seed: int) -> list[tuple[str, str]]:
    """(German, English) pairs. No German sentence occurs twice."""
    grammar = Grammar(seed)
    pairs: dict[str, str] = {}
    while len(pairs) < count:
        german, english = grammar.sentence()
        if SHORTEST <= len(german.split()) <= LONGEST:
            pairs.setdefault(german, english)
    return list(pairs.items())


def write_demo_corpus(folder: Path) -> None:
    """Writes `train`, `valid` and `test`, each as `.de` and `.en`."""
    folder.mkdir(parents=True, exist_ok=True)
    pairs = generate(sum(PART_SIZES.values()), seed=0)
    # Short sentences run out first, so without a shuffle the last part would be the hardest.
    random.Random(0).shuffle(pairs)
    for part, size in PART_SIZES.items():
        chosen, pairs = pairs[:size], pairs[size:]
        for side, language in enumerate(("de", "en")):
            write_text(folder / f"{part}.{language}", "".join(f"{pair[side]}\n" for pair in chosen))

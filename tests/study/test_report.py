import json
import shutil

import pytest
import sacrebleu
from markdown_it import MarkdownIt
from tiny import InProcess

import payoff
from payoff.report.differences import marked_differences
from payoff.study.trial import Result, translations_file

ARM = '<img src=x onerror="document.title=1">&amp; $x^$ |*a*|\x1b[31m \\input{b}_'
SENTENCE = "<script>document.title=2</script><b>bold</b> &lt;"


@pytest.fixture(scope="module")
def report(small_study, corpus, tmp_path_factory):
    """A real study whose outputs are then replaced by planted ones."""
    folder = tmp_path_factory.mktemp("report")
    english = [f"{line} {SENTENCE}" for line in (corpus / "valid.en").read_text("utf-8").splitlines()]
    (folder / "test.de").write_text((corpus / "valid.de").read_text("utf-8").replace("\n", f" {SENTENCE}\n"), "utf-8")
    (folder / "test.en").write_text("".join(f"{line}\n" for line in english), "utf-8")
    arms = {"ce": {}, ARM: {"objective": "raml", "grid": {"objective.tau": [0.8, 0.9]}}, "same": {"start": "ce"}}
    settings = {"out": folder / "study", "test": folder / "test", "arms": arms, "beams": [1], "steps": 1}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("payoff.study.execution.Execution._pool", lambda self, jobs: InProcess([]))
        patch.setattr("payoff.search.translator.Translator.translate", lambda self, lines, beam: lines)
        runs = payoff.compare(small_study, **settings).results["runs"]
    for run in runs:
        path, tau = folder / "study" / run["folder"], run["setting"].get("objective.tau")
        result = Result.read(path)
        # Validation prefers τ = 0.8, though 0.9 is better on the test set.
        result.valid["valid_score"] = 50 if tau == 0.8 else 40
        result.best_step = 0 if run["arm"] == "same" else 1
        result.write(path)
        kept = {None: 4, 0.8: 1, 0.9: 0}[tau]
        lines = [" ".join(line.split()[kept + (row == run["seed"]) :]) for row, line in enumerate(english)]
        for name in result.translations:
            translations_file(path, name).write_text("".join(f"{line}\n" for line in lines), "utf-8")
    return payoff.compare(small_study, **settings, report_only=True)


def test_validation_chooses_and_the_verdict_finds_the_planted_gain_alone(report):
    gain, same = (one for one in report.results["comparisons"] if one["metric"] == "bleu")
    assert (gain["setting"], gain["verdict"]) == ({"objective.tau": 0.8}, "better")
    assert gain["interval"][0] < gain["difference"] < gain["interval"][1]
    assert gain["p_value"] == pytest.approx(2 * gain["uncorrected_p_value"])
    assert (same["difference"], same["verdict"]) == (0, "never beat its start")
    assert report.verdict[0] == f"Better than ce by bleu: {ARM}. Never beat its start: same."


def test_the_tables_scores_are_sacrebleus(report):
    results, folder = json.loads(report.path.with_suffix(".json").read_bytes()), report.path.parent
    (name,) = results["translations"].values()
    references = (folder.parent / "test.en").read_text("utf-8").splitlines()
    outputs = [(folder / f"runs/ce/seed-{seed}/translations/{name}").read_text("utf-8").splitlines() for seed in (1, 2)]
    expected = [sacrebleu.corpus_bleu(lines, [references]).score for lines in outputs]
    assert results["tables"][0]["rows"][0][1]["runs"] == pytest.approx(expected)


def test_names_stay_text_in_the_terminal_markdown_and_latex(report):
    assert "\x1b" not in str(report)
    markdown = MarkdownIt("commonmark").enable("table").render(report.path.with_suffix(".md").read_text("utf-8"))
    assert "<img" not in markdown and "<em>" not in markdown
    assert (
        "<td>&lt;img src=x onerror=&quot;document.title=1&quot;&gt;&amp;amp; $x^$ |*a*| [31m \\input{b}_</td>"
        in markdown
    )
    latex = report.path.with_suffix(".tex").read_text("utf-8")
    assert r"\input" not in latex and r"\&amp; \$x\textasciicircum{}\$" in latex


@pytest.fixture(scope="module")
def page():
    from playwright.sync_api import sync_playwright

    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if program is None:
        pytest.skip("Chromium is not on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program).new_page(offline=True)


@pytest.mark.parametrize("width", [360, 1280])
def test_in_a_browser_markup_stays_text_and_the_page_fits_and_loads_nothing(width, report, page):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.set_viewport_size({"width": width, "height": 800})
    page.goto(report.path.as_uri())
    assert page.title() == "Study study"
    assert page.locator("script, b, img:not(figure img)").count() == 0
    assert ARM.split("\x1b")[0] in page.locator("td").all_text_contents()[8]
    assert all(SENTENCE in text for text in page.locator("dd").all_text_contents()) and page.locator("mark").count()
    assert page.evaluate("document.images.length > 6 && [...document.images].every(image => image.naturalWidth > 0)")
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert [url for url in requests if not url.startswith("data:")] == [report.path.as_uri()]


def test_differences_are_marked_word_by_word_or_by_character():
    def marks(first, second):
        sides = marked_differences(first, second)
        assert ["".join(text for text, _ in side) for side in sides] == [first, second]
        return [[text for text, marked in side if marked] for side in sides]

    assert marks("A dog runs on the road.", "A brown dog runs on the street.") == [["road"], ["brown", "street"]]
    assert marks("我爱猫。", "我爱狗。") == [["猫"], ["狗"]]
    assert marks("", "a") == [[], ["a"]]


def test_a_single_run_gets_a_report(quick, runs, run_reports, tmp_path, monkeypatch):
    monkeypatch.setattr("payoff.study.curves.write_run_report", run_reports)
    run = payoff.train(**quick, model=runs["cgru"], objective="mrt", reward="chrf", steps=2, out=tmp_path / "run")
    page = run.report.read_text("utf-8")
    assert all(sentence in page for sentence in run.verdict)
    assert page.count("<img") >= 4 and "Candidates" in page

"""Figures from sacreBLEU's test script (WMT17), WMT22's score table, and NLTK's wmt15_eval (mteval-v13a)."""

import pytest

from payoff.data import read_segments
from payoff.metrics import evaluate

WMT17 = {
    "uedin-nmt": (35.12, 60.1464),
    "KIT": (34.56, 59.5876),
    "SYSTRAN": (33.17, 58.6623),
    "RWTH-nmt-ensemble": (33.12, 58.8482),
    "online-B": (32.97, 59.0564),
    "online-A": (32.48, 59.1026),
    "LIUM-NMT": (30.10, 56.1531),
    "C-3MA": (28.98, 54.9500),
    "TALP-UPC": (28.09, 55.6962),
    "online-G": (26.04, 55.6530),
    "online-F": (17.67, 50.2126),
}
WMT22 = {
    ("JDExploreAcademy", "A"): (33.699111, 58.547278),
    ("JDExploreAcademy", "AB"): (49.330308, 65.799352),
    ("Lan-Bridge", "A"): (33.448836, 58.482925),
    ("Lan-Bridge", "AB"): (50.139462, 66.162139),
    ("LT22", "A"): (26.007051, 51.270343),
    ("LT22", "AB"): (40.348581, 58.392664),
}


def scores(system, references, *metrics):
    sets = [read_segments(path) for path in references]
    return [result.score for result in evaluate({"system": read_segments(system)}, sets, metrics, resamples=0)]


def wmt17(real_data, system, *metrics):
    [path] = (real_data / "wmt17-systems").glob(f"newstest2017.{system}.*.sgm")
    return scores(path, [real_data / "wmt-news/newstest2017.en"], *metrics)


@pytest.mark.parametrize("system", WMT17)
def test_wmt17(real_data, system):
    bleu, chrf = wmt17(real_data, system, "bleu", "chrf(eps_smoothing=true)")
    assert (round(bleu, 2), round(chrf, 4)) == WMT17[system]


def test_wmt17_with_international_tokenisation(real_data):
    assert wmt17(real_data, "RWTH-nmt-ensemble", "bleu(tokenize=intl)") == pytest.approx([33.73], abs=0.005)


@pytest.mark.parametrize(("system", "references"), WMT22)
def test_wmt22(real_data, system, references):
    folder = real_data / "wmt22-systems"
    paths = [folder / f"test.ref{letter}.en" for letter in references]
    found = scores(folder / f"test.hyp.{system}.en", paths, "bleu", "chrf")
    assert found == pytest.approx(WMT22[system, references], abs=1e-6)


def test_mteval_nist(real_data):
    system, reference = (
        real_data / f"wmt15-nist/newstest2015-100sents-enru-{name}.ru.sgm" for name in ("google", "ref")
    )
    assert scores(system, [reference], "nist") == pytest.approx([5.0564], abs=5e-5)


def test_multi_bleu(real_data):
    folder = real_data / "wmt15-nist"
    assert scores(folder / "google.ru", [folder / "ref.ru"], "bleu(tokenize=none)") == pytest.approx([23.17], abs=0.005)

"""The manual's examples run and give what it shows, and its links lead somewhere."""

import re
from functools import cache

import numpy as np
import pytest

from docs.examples import BLOCK, PAGES, run

TEXTS = {name: path.read_text("utf-8") for name, path in PAGES.items()}


@pytest.fixture(scope="module")
def outcome(tmp_path_factory):
    return cache(lambda name: run(PAGES[name], tmp_path_factory.mktemp("page")))


@pytest.mark.parametrize("name", [name for name, text in TEXTS.items() if BLOCK.search(text)])
def test_examples_give_what_the_page_shows(name, outcome):
    for framework in re.findall(r"^import (torch|jax|pennylane)\b", TEXTS[name], re.M):
        pytest.importorskip(framework)
    assert not outcome(name).mistakes, "\n\n".join(outcome(name).mistakes)
    assert (
        set(re.findall(r"images/(?!paper-|gradients)(.*?)\)", TEXTS[name])) <= outcome(name).pictures.keys()
    )


@pytest.mark.parametrize(
    ("block", "wrong"),
    [
        ("python\nprint(2 + 2)  # 4: a remark", False),
        ("python\nprint(2 + 2)  # 5", True),
        ("python\nprint(0.11)  # about 0.1", False),
        ("python\nprint(0.15)  # about 0.1", True),
        ("python\nimport numpy\nzeros = numpy.zeros(3)  # (4,)", True),
        ("python\nprint(1)\n```\n\n```text\n2", True),
        ("console\n$ cqnn count --layers 2 --qubits 2\n44", True),
        ("sh\ncqnn count missing.json", True),
    ],
)
def test_a_wrong_output_is_noticed(block, wrong, tmp_path):
    (page := tmp_path / "page.md").write_text(f"```{block}\n```\n")
    assert bool(run(page, tmp_path).mistakes) == wrong


@pytest.mark.parametrize("name", PAGES)
def test_links_lead_somewhere(name):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", TEXTS[name]):
        path = PAGES[name].parent / target if target else PAGES[name]
        assert path.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


def test_the_readme_lists_every_page():
    unlisted = {name for name in PAGES if f"({name})" not in TEXTS["README.md"]}
    assert unlisted == {"README.md", "docs/index.md", "docs/changelog.md"}


def test_the_comparison_shows_what_its_text_says(outcome):
    table = outcome("docs/guides/comparing.md").pictures["comparison.png"]["table"].set_index("student")
    assert table.gamma.idxmin() == table.expressibility.idxmax() == table.test_loss_mean.idxmax() == "none"
    assert np.ptp(table.expressibility.drop("none")) < table.expressibility["none"] / 10
    assert table.gamma.corr(table.test_loss_mean, method="spearman") < -0.6


def test_only_the_product_has_a_barren_plateau(outcome):
    curves = outcome("docs/guides/comparing.md").pictures["plateaus.png"]["curves"]
    assert curves["z_sum"][-1] == pytest.approx(curves["z_sum"][-2], rel=0.02)
    assert 0 < curves["z_product"][-1] < 1e-10 * curves["z_product"][-2]


def test_high_frequencies_get_little_weight(outcome):
    example = outcome("docs/guides/fourier.md").pictures["coefficients.png"]
    coefficients = example["coefficients"]
    samples = example["fixed"].predict(example["draws"], np.arange(16) * np.pi / 8)
    np.testing.assert_allclose(coefficients, np.fft.rfft(samples)[:, :7] / 16, atol=1e-12)
    assert abs(coefficients[:, 6]).mean() < abs(coefficients[:, 1]).mean() / 10

"""The manual against the code. Its examples are run by test_installed.py."""

import re

import pytest

from app.cli.main import build_parser
from app.settings import Settings
from plate_locator import __version__
from tests.processes import ROOT
from tests.support import PAGES


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_doc_links_resolve(page):
    for target, _, anchor in (
        link.partition("#") for link in re.findall(r"\]\((?!http)(.+?)\)", page.read_text())
    ):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings
            ]


def test_every_setting_and_option_is_documented():
    docs = "".join(page.read_text() for page in PAGES)
    commands = build_parser()._subparsers._group_actions[0].choices.values()
    flags = {
        flag for command in commands for flag in re.findall(r"--[a-z-]+", command.format_usage())
    }
    assert [
        name for name in [*flags, *map(str.upper, Settings.model_fields)] if f"`{name}" not in docs
    ] == []


def test_changelog_and_the_manifests_name_this_version():
    assert f"\n## {__version__}\n" in (ROOT / "CHANGELOG.md").read_text()
    assert f"image: plate-locator:{__version__}\n" in (ROOT / "deploy/kubernetes.yaml").read_text()

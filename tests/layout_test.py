"""The rules of docs/architecture.md that no compiler checks."""

import graphlib
import re
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
MODULES = ("core", "paging", "io", "kernels", "api", "algorithms", "mpi")
LIBRARY = [ROOT / module for module in MODULES]
SOURCE_ROOTS = [module / "src" for module in LIBRARY] + [ROOT / "tools"]
# Checkpoints store these keys, so they keep their spelling.
STORED_KEYS = {"--fast-math", "--until", "--check-every", "--every"}


def literals_of(path):
    """The strings in a source file, with adjacent ones joined."""
    code = re.sub(r"^\s*//.*|'\\?\"'", "", path.read_text(), flags=re.M)
    return re.findall(r'"((?:[^"\\\n]|\\.)*)"', re.sub(r'"\s*\n\s*"', "", code))


def library_literals():
    files = [
        path
        for module in LIBRARY
        for pattern in ("*.?pp", "*.stencil")
        for path in module.rglob(pattern)
    ]
    return [text for path in files for text in literals_of(path)]


class Layout(unittest.TestCase):
    def test_the_folders_of_a_module_form_floors(self):
        for root in SOURCE_ROOTS:
            uses = {}
            for path in root.glob("*/*.?pp"):
                used = set(re.findall(r'#include "(\w+)/', path.read_text())) - {path.parent.name}
                uses.setdefault(path.parent.name, set()).update(used)
            with self.subTest(root=root):
                graphlib.TopologicalSorter(uses).prepare()

    def test_no_folder_has_much_more_than_twenty_sources(self):
        for root in SOURCE_ROOTS:
            for folder in [root, *root.iterdir()]:
                self.assertLessEqual(len(list(folder.glob("*.?pp"))), 22, folder)

    def test_installed_headers_include_only_one_another(self):
        headers = {
            f"chunkrun/{path.as_posix().rpartition('/include/chunkrun/')[2]}": path
            for module in LIBRARY
            for path in (module / "include").rglob("*.hpp")
        }
        self.assertIn("chunkrun/core/error.hpp", headers)
        for name, path in headers.items():
            included = re.findall(r"#include <(chunkrun/.*)>", path.read_text())
            self.assertEqual(set(included) - set(headers), set(), name)

    def test_the_library_names_no_option_of_the_command(self):
        named = [text for text in library_literals() if re.search(r"(^| )(--[a-z]|-o )", text)]
        self.assertEqual(set(named) - STORED_KEYS, set())

    def test_each_remedy_that_the_command_rewords_is_the_librarys(self):
        said = "\n".join(library_literals())
        table = re.findall(r'\{"([^"]+)",\s*"', (ROOT / "tools/reporting/messages.cpp").read_text())
        self.assertGreater(len(table), 30)
        phrases = [re.sub(r"^a different (.*) \($", r"\1", phrase) for phrase in table]
        self.assertEqual([phrase for phrase in phrases if phrase not in said], [])

    def test_links_in_the_manual_lead_to_what_is_installed_with_it(self):
        installed = [ROOT / name for name in ("README.md", "LICENSE", "docs", "examples")]
        for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
            prose = re.sub(r"^    .*|`[^`\n]*`", "", page.read_text(), flags=re.M)
            for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
                target = (page.parent / name).resolve() if name else page
                with self.subTest(page=page.name, link=name, anchor=anchor):
                    self.assertTrue(
                        target.exists() and any(target.is_relative_to(top) for top in installed)
                    )
                    if anchor:
                        headings = re.findall(r"^#+ (.*)", target.read_text().lower(), flags=re.M)
                        self.assertIn(
                            anchor,
                            [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings],
                        )


if __name__ == "__main__":
    unittest.main()

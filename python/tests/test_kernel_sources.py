"""Where CUDA that is handed over as a string is said to come from."""

import runpy
from pathlib import Path

import pytest

IMPORTS = """import pathlib, torch
from warpcamp.pytorch.kernel_sources import with_its_lines
N = 8
"""
KERNEL = "\n__global__ void fill(int* x) {\n  *x = 8;\n}\n"


@pytest.mark.parametrize(
    ("expression", "file", "line"),
    [
        (f'"""{KERNEL}"""', "script.py", 4),
        ('f"""\n__global__ void fill(int* x) {{\n  *x = {N};\n}}\n"""', "script.py", 4),
        ('(pathlib.Path(__file__).parent / "csrc/fill.cu").read_text()', "csrc/fill.cu", 1),
    ],
)
def test_a_kernel_gets_the_line_where_it_was_written(
    tmp_path: Path, expression: str, file: str, line: int
) -> None:
    (tmp_path / "csrc").mkdir()
    (tmp_path / "csrc/fill.cu").write_text(KERNEL, newline="\r\n")
    script = tmp_path / "script.py"
    script.write_text(f"{IMPORTS}marked = with_its_lines({expression})\n")
    assert runpy.run_path(str(script))["marked"] == f'#line {line} "{tmp_path / file}"\n{KERNEL}'


def test_a_string_whose_lines_are_not_the_scripts_is_left_alone(tmp_path: Path) -> None:
    script = tmp_path / "script.py"
    script.write_text(IMPORTS + 'marked = with_its_lines(f"int a = {N};\\nint b;")\n')
    assert runpy.run_path(str(script))["marked"] == "int a = 8;\nint b;"

import sys
from subprocess import run

from hypothesis import given
from hypothesis import strategies as st

from trigone.core.errors import InputError
from trigone.core.grouping import group_by_cause


def not_numbers(column, rows):
    return [f'c.csv, row {row}: "{column}" is "about {row} or so". That is not a number.' for row in rows]


def test_one_cause_gives_a_few_examples_and_a_count():
    problems = not_numbers("t", range(2, 1319))
    error = InputError(*problems)
    assert error.problems == tuple(problems)
    assert str(error).splitlines() == [
        *problems[:3],
        "… and 1,314 more of this kind, in rows 5, 6, 7, 8, 9, 10, 11, 12 and 1,306 more.",
    ]


def test_a_rare_cause_or_column_is_not_hidden_by_a_common_one():
    rare = [*not_numbers("age", [70]), 'c.csv, row 9: "t" is "-3". Follow-up cannot be negative.']
    assert set(rare) < set(group_by_cause([*not_numbers("t", range(50)), *rare, *not_numbers("t", range(50, 99))]))


def test_one_cause_in_many_columns_or_files_is_one_group():
    columns = [problem for gene in range(40) for problem in not_numbers(f"gene {gene}", range(9))]
    files = [f"{name} is excluded: scans/{name}.svs does not exist. Correct its path." for name in "abcdefghij"]
    assert group_by_cause(columns + files) == [
        *columns[:3],
        "… and 357 more of this kind.",
        *files[:3],
        "… and 7 more of this kind.",
    ]


@given(st.sets(st.tuples(st.sampled_from("abcdefghijk"), st.integers(1, 30)), max_size=80))
def test_every_message_is_shown_or_counted(cells):
    messages = [not_numbers(column, [row])[0] for column, row in sorted(cells)]
    lines = group_by_cause(messages)
    assert sum(1 if line in messages else int(line.split()[2]) for line in lines) == len(messages)


def test_check_groups_its_problems_unless_all_are_asked_for(tmp_path):
    (tmp_path / "c.csv").write_text("id,t,e\n" + "".join(f"p{i},-{i + 1},1\n" for i in range(40)))
    endpoint = '[endpoints.os]\ntime = "t"\nunit = "months"\nevent = "e"'
    (tmp_path / "study.toml").write_text(f'[clinical]\ntable = "c.csv"\npatient = "id"\n{endpoint}')
    for options, lines in (([], 4), (["--all"], 40)):
        done = run([sys.executable, "-m", "trigone", "check", tmp_path, *options], capture_output=True, check=False)
        assert done.returncode == 2 and done.stderr.count(b"Error:") == lines and b"40 problem(s)" in done.stdout

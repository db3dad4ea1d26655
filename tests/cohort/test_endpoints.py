import pytest

TIMED = '[endpoints.os]\ntime = "t"\nevent = "e"\n'
MONTHS = TIMED + 'unit = "months"\n'
DATED = '[endpoints.os]\nstart = "s"\nend = "d"\n'
CODED = 'event_values = "dead"\nno_event_values = "alive"\n'


@pytest.mark.parametrize(("unit", "time"), [("days", 730.5), ("months", 24), ("years", 2)])
def test_times_become_months(load, unit, time):
    outcome = load(f"id,t,e / a,{time},1 / b,0,0.0", f'{TIMED}unit = "{unit}"').outcomes["os"]
    assert outcome.time_months.to_dict() == {"a": 24, "b": 0}
    assert outcome.event.to_dict() == {"a": True, "b": False}
    assert outcome.competing is None


def test_competing_deaths_and_a_separate_follow_up(load):
    table = "id,t,f,e / a,3,2,DEAD / b,,7,Alive / c,4,1,other / d,,9,other / e,,5,dead / f,,5,lost"
    cohort = load(table, MONTHS + CODED + 'censor_time = "f"\ncompeting_values = "other"\nmissing_values = "lost"')
    outcome = cohort.outcomes["os"]
    assert outcome.time_months.to_dict() == {"a": 3, "b": 7, "c": 4, "d": 9}
    assert outcome.event.tolist() == [True, False, False, False]
    assert outcome.competing.tolist() == [False, False, True, True]
    assert {exclusion.patient for exclusion in cohort.exclusions} == {"e", "f"}


def test_a_label_may_list_a_spelling_of_missing(load):
    settings = '[endpoints.bcg]\nlabel = "r"\nevent_values = true\nno_event_values = [false, "ND"]'
    assert load("id,r / a,TRUE / b,ND / c,NA", settings).outcomes["bcg"].event.to_dict() == {"a": True, "b": False}


def test_dates_take_their_order_from_any_of_the_columns(load):
    outcome = load("id,s,d,e / a,01/02/2020,01/03/2020,1 / b,01/01/2019,31/01/2019,0", DATED + 'event = "e"').outcomes[
        "os"
    ]
    assert (outcome.time_months * 30.4375).tolist() == pytest.approx([29, 30])


def test_a_date_of_death_is_the_event_and_an_unknown_one_is_not_survival(load):
    table = "id,s,d,f / a,2020-01-01,2020-01-11, / b,2020-01-01,NA,2020-01-21 / c,2020-01-01,unknown,2020-01-21"
    outcome = load(table, DATED + 'censor_date = "f"').outcomes["os"]
    assert outcome.event.to_dict() == {"a": True, "b": False}
    assert (outcome.time_months * 30.4375).tolist() == pytest.approx([10, 20])


def test_negative_times_are_excluded_only_on_request(load):
    cohort = load("id,t,e / a,-1,0 / b,2,1", MONTHS + 'negative_times = "exclude"')
    assert cohort.outcomes["os"].event.index.tolist() == ["b"]
    assert [(each.patient, each.analysis, each.reason) for each in cohort.exclusions] == [("a", "os", "negative time")]


def test_cohorts_without_follow_up_times_are_excluded_from_the_endpoint(load, problems):
    rows = [f"a{i},A,{i + 1},{i % 2}" for i in range(8)] + [f"b{i},B,,0" for i in range(12)]
    table, settings = " / ".join(["id,site,t,e", *rows]), 'cohort = "site"\ndevelopment = "A"\n' + MONTHS
    cohort = load(table, settings)
    assert cohort.outcomes["os"].time_months.tolist() == list(range(1, 9))
    assert {(each.patient, each.analysis, each.reason) for each in cohort.exclusions} == {
        (f"b{i}", "os", "time not recorded") for i in range(12)
    }
    only_deaths = [f"a{i},A,{i if i % 2 else ''},{i % 2}" for i in range(8)]
    assert "4 of the 4 patients without" in problems(" / ".join(["id,site,t,e", *only_deaths, *rows[8:]]), settings)[0]


def test_an_unstated_coding_of_vital_status_is_pointed_out(load):
    table, settings = "id,t,vital_status / a,5,1 / b,6,0", MONTHS.replace('"e"', '"vital_status"')
    assert "registries code the dead as 0" in load(table, settings).notes[0]
    assert not load(table, settings + "event_values = 0\nno_event_values = 1").notes


@pytest.mark.parametrize(
    ("table", "settings", "message"),
    [
        ("id,t,e / a,1,1 / b,2,2", MONTHS, 'row 3: "e" is "2". The column holds "1" and "2"'),
        ("id,t,e / a,1,0 / b,2,1:DECEASED", MONTHS, "only 0 and 1 are recognised"),
        ("id,t,censorship / a,1,1 / b,2,0", MONTHS.replace('"e"', '"censorship"'), "may mean that there was no event"),
        ("id,t,e / a,1,dead / b,2,daed / c,3,daed", MONTHS + CODED, 'rows 3 and 4: "e" is "daed"'),
        ("id,os_days,e / a,1,1", MONTHS.replace('"t"', '"os_days"'), "is in days by its name"),
        ("id,t,e" + "".join(f" / p{i},{900 + i},1" for i in range(9)), MONTHS, 'Is unit = "months" right?'),
        ("id,t,e / a,1.225,1 / b,398,0", TIMED + 'unit = "days"', "may separate thousands"),
        ("id,t,e / a,inf,1 / b,3,0", MONTHS, "not finite"),
        ("id,t,e / a,4,1 / b,,0 / c,,0 / d,,0", MONTHS, "3 of the 3 patients without the event"),
        ("id,t,f,e / a,4,9,0", MONTHS + 'censor_time = "f"', "says that there was no event"),
        ("id,s,d,e / a,01/02/2020,2020-05-20,1", DATED + 'event = "e"', "set date_order"),
        (
            "id,s,d,e / a,2020-02-01,2020-01-01,1",
            DATED + 'event = "e"',
            'row 2: "d" is "2020-01-01". That is before "s"',
        ),
    ],
)
def test_what_is_ambiguous_or_impossible_is_refused(problems, table, settings, message):
    (problem,) = problems(table, settings)
    assert message in problem

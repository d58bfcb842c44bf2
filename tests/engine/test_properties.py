"""Random graphs, outcomes and orders of events. The World asserts the promises at every step."""

from collections import Counter
from dataclasses import replace

from hypothesis import given, settings
from hypothesis import strategies as st

from teamgate.plan.model import Task
from tests.engine.world import World

RARELY = st.sampled_from([False] * 5 + [True])
RANDOM = st.randoms(use_true_random=True)
TEAMS = st.fixed_dictionaries(
    {
        "size": st.integers(1, 4),
        "rounds": st.integers(1, 5),
        "fresh_after": st.integers(1, 3),
        "lookahead": st.booleans(),
        "exceptions": st.sampled_from(["judges", "judges", "person"]),
    }
)


@st.composite
def plans(draw):
    ids = draw(st.permutations([str(number) for number in range(draw(st.integers(1, 7)))]))
    tasks = [
        Task(
            id=id,
            title=draw(st.sampled_from(["one title", "another"])),
            files=tuple(
                draw(
                    st.lists(
                        st.sampled_from(["a", "b", "c", "d/", "d/e.py", f"own{id}"]), min_size=1, max_size=2
                    )
                )
            ),
            depends_on=tuple(draw(st.lists(st.sampled_from(ids[:position]), max_size=2, unique=True)))
            if position
            else (),
            verify=(f"verify {id}",) * draw(st.booleans()),
            kind="manual" if draw(RARELY) else "change",
            done=draw(RARELY),
            test_first=draw(RARELY),
            approve_approach=draw(RARELY),
        )
        for position, id in enumerate(ids)
    ]
    return sorted(tasks, key=lambda task: task.id)  # so the written order is not that of the graph


@settings(max_examples=400)
@given(RANDOM, plans(), st.sampled_from([0.03, 0.1, 0.3]), TEAMS)
def test_whatever_goes_wrong_nothing_unproven_lands_and_the_run_ends(random, tasks, trouble, team):
    run = World(random, tasks, trouble, straying=trouble, **team).finish()
    assert run.ended
    assert not run.queue
    assert all(work.rounds <= team["rounds"] for work in run.tasks.values())


@settings(max_examples=150)
@given(RANDOM, plans(), TEAMS)
def test_when_all_goes_well_each_task_costs_one_turn_and_no_tree_is_gated_twice(random, tasks, team):
    tasks = [replace(task, test_first=False) for task in tasks]
    world = World(random, tasks, 0, **team)
    run = world.finish(lambda: random.random() < 0.05 and world.crash())
    assert run.state == "ready"
    assert sorted(run.landed) == [task.id for task in tasks if not task.done and task.kind != "manual"]
    assert all(run.tasks[id].rounds == 1 for id in run.landed)
    assert set(Counter(world.checks).values()) <= {1}


@settings(max_examples=300)
@given(RANDOM, plans(), plans(), TEAMS)
def test_the_promises_hold_however_a_person_steers(random, tasks, amended, team):
    world = World(random, tasks, 0.1, straying=0.1, **team)
    moves = [world.crash, world.retry, world.cancel_and_retry, world.commit_by_hand, world.move_base]
    moves += [lambda: world.amend(amended), lambda: world.amend(tasks)]
    moves += [world.install_or_remove_a_gate, world.ship_again, world.allow]
    moves += [world.commit_settings, world.accept_settings, world.lose_accepted_settings]
    left = random.choices(moves, k=7)

    def interfere():
        if left and random.random() < 0.04:
            left.pop()()

    world.finish(interfere)
    while left:
        left.pop()()
        world.finish(interfere)
    world.trouble = world.straying = 0
    world.accepted = world.run.config.trusted()
    world.retry()
    while any(
        work.state == "blocked" and work.cause == "exception" for work in world.finish().tasks.values()
    ):
        world.allow()
    assert world.run.state == "ready"


@settings(max_examples=200)
@given(RANDOM, plans(), TEAMS)
def test_tasks_that_stray_into_each_others_files_all_land_in_their_first_round(random, tasks, team):
    """`finish` fails if they wait for each other for ever."""
    tasks = [replace(task, test_first=False) for task in tasks]
    world = World(random, tasks, 0, straying=0.5, **team)
    while world.finish().state != "ready":
        assert team["exceptions"] == "person"
        assert {work.cause for work in world.run.tasks.values() if work.state == "blocked"} == {"exception"}
        world.allow()
    assert sorted(world.run.landed) == [task.id for task in tasks if not task.done and task.kind != "manual"]
    assert team["exceptions"] == "person" or all(world.run.tasks[id].rounds == 1 for id in world.run.landed)


def numbered(works):
    """The plan as a person writes it: a chain, numbered from 1."""
    return [
        Task(str(n), title, f"{words}\nDepends on: {n - 1}", (title,), depends_on=(str(n - 1),) * (n > 1))
        for n, (title, words) in enumerate(works, 1)
    ]


@settings(max_examples=200)
@given(RANDOM, TEAMS)
def test_however_it_is_amended_ready_means_that_each_task_as_now_written_was_built_once(random, team):
    works, names = [(name, name) for name in "abc"], iter("defghijklm")
    world, edits = World(random, numbered(works), 0.05, **team), random.choices(range(4), k=6)

    def amend():
        place, name = random.randrange(len(works)), next(names)
        match edits.pop():
            case 0:
                works.insert(place, (name, name))
            case 1:
                random.shuffle(works)
            case 2:
                works[place] = random.choice([works[place][0], name]), name
            case 3 if len(works) > 1:
                del works[place]
        world.amend(numbered(works))

    while edits:
        if world.finish(lambda: edits and random.random() < 0.05 and amend()).state == "ready":
            assert {words for _, words in works} <= set(world.built)
        if edits:
            amend()
    world.trouble = 0
    world.finish()
    world.retry()
    assert world.finish().state == "ready"
    assert [world.built.count(words) for _, words in works] == [1] * len(works)


@settings(max_examples=150)
@given(RANDOM, plans(), TEAMS)
def test_what_is_spent_and_what_calls_at_work_were_offered_stay_within_the_cap(random, tasks, team):
    """The World asserts that at each step. Every call spends a random part of its share."""
    world = World(random, tasks, 0.1, caps={"usd": 25}, **team)
    assert world.finish(lambda: random.random() < 0.02 and world.crash()).usd <= 25 + 1e-9

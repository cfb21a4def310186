#!/usr/bin/env python3
"""Kills, stops and cuts off the ranks of jobs that shrink and go on. A run's number is its seed."""

import random
import signal
import time

from campaign import BACKENDS, draw_vendors, make_parser, run_seeds
from harness import PROGRAM, REMOTE_ERROR, SUCCESS, Job, check, wait_until

LAYOUTS = [(3,), (5,), (2, 2), (3, 1), (1, 3), (1, 1, 1), (2, 1, 2), (2, 2, 2), (1, 2, 4)]
FAULTS = ["kill", "stop", "cut"]
TIMEOUT = 3
PATIENCE = 120  # the next split may be fifty rounds away, with a hundred ranks on two cores
counted = []


class Survivors(Job):
    program = PROGRAM.with_name("survivor")

    def is_noise(self, line):
        return not any(text in line for text in (", and is left out; ", "; waiting for it until"))

    def strike(self, draw, number, name, places):
        """At once, or at a random moment of the rank's next split or shrink."""
        place = draw.choice(places)
        if place == "call":
            self.signal(number, name)
        else:
            self.ranks[number].tell(f"{getattr(signal, name):d} {place} {draw.randrange(110)}")
        return f"{number} in a {place}"

    def expect_members(self, members):
        ranks = [self.ranks[number] for number in members]
        wait_until(
            lambda: (
                any(rank.has_ended() for rank in ranks)
                or all(rank.members.get(rank.good) == members for rank in ranks)
            ),
            f"an AllReduce of {members}",
            PATIENCE,
        )
        ended = {rank.number: rank.process.wait() for rank in ranks if rank.has_ended()}
        check(not ended, f"not all of {members} went on; their statuses: {ended}")

    def expect_end(self, numbers, code):
        for rank in (self.ranks[number] for number in numbers):
            wait_until(rank.has_ended, f"the end of {rank.name}", PATIENCE)
            check(rank.code == code and rank.done, f"{rank.name} got {rank.code}")

    def expect_agreement(self):
        agreed = {}
        for rank in self.ranks:
            status = rank.process.poll()
            check(status in (None, 0, 1, -signal.SIGKILL), f"{rank.name} ended with {status}")
            noise = [line for line in rank.noise if self.is_noise(line)]
            check(not noise, f"{rank.name} printed {noise[:1]}")
            for generation, members in rank.members.items():
                check(rank.number in members, f"{rank.name} is no member of its communicator")
                check(
                    agreed.setdefault(generation, members) == members,
                    f"the members differ in generation {generation}",
                )


def kill(job, draw, alive):
    """One rank, or several: at once, or during the shrink that the first one causes."""
    count = min(draw.choice([1, 1, 2, 2, 3]), len(alive) - 1)
    victims = alive[:count] if draw.randrange(3) == 0 else draw.sample(alive, count)
    story = [job.strike(draw, it, "SIGKILL", ["recovery", "recovery"]) for it in victims[2:]]
    story += [job.strike(draw, it, "SIGKILL", ["call", "recovery"]) for it in victims[1:2]]
    story.append(job.strike(draw, victims[0], "SIGKILL", ["call", "call", "split", "shrink"]))
    rest = [it for it in alive if it not in victims]
    job.expect_members(rest)
    return rest, [f"kill {it}" for it in story]


def halt(job, draw, alive):
    victim = draw.choice([alive[0], *alive])
    story = job.strike(draw, victim, "SIGSTOP", ["call", "split", "shrink"])
    job.wait_stopped(victim, PATIENCE)
    return victim, story


def stop(job, draw, alive):
    victim, story = halt(job, draw, alive)
    rest, story = [it for it in alive if it != victim], [f"stop {story}"]
    if len(rest) > 2 and draw.randrange(3) == 0:
        dead = rest.pop(draw.randrange(len(rest)))
        story.append(f"kill {job.strike(draw, dead, 'SIGKILL', ['call', 'recovery'])}")
    if len(rest) == 1:
        job.expect_end(rest, REMOTE_ERROR)
        return [], story
    job.expect_members(rest)
    job.signal(victim, "SIGCONT")
    job.expect_end([victim], REMOTE_ERROR)
    return rest, story


def cut(job, draw, alive):
    """A rank stops for a moment, so that the cut comes in the middle of what it does."""
    victim, story = halt(job, draw, alive)
    node = job.nodes[victim]
    job.cut(node)
    job.signal(victim, "SIGCONT")
    sides = [[it for it in alive if (job.nodes[it] == node) == side] for side in (True, False)]
    rest = next((side for side in sides if 2 * len(side) > len(alive)), [])
    job.expect_members(rest)
    job.expect_end([it for it in alive if it not in rest], REMOTE_ERROR)
    return rest, [f"cut {node} with {story}"]


def run(seed, faults, backends, most):
    draw = random.Random(seed)
    backend = backends[seed % len(backends)]
    layout = draw.choice(LAYOUTS)
    plan = {"seed": seed, "count": draw.choice([1000, 100000]), "device": int(backend != "native")}
    plan["requests"] = draw.choice([0, 0, 2, 5])
    alive, story = list(range(sum(layout))), []
    with Survivors(layout, timeout=TIMEOUT, **plan) as job:
        job.env["ICCL_SURVIVE"] = "yes" if backend != "native" or seed % 4 else "no"
        job.start_on(draw_vendors(draw, backend, len(alive))).wait_ready()
        while len(alive) > 1 and len(story) < most:
            is_spread = len({job.nodes[it] for it in alive}) > 1
            fault = draw.choice([it for it in faults if is_spread or it != "cut"] or ["kill"])
            time.sleep(draw.random() ** 2 / 5)
            alive, more = {"kill": kill, "stop": stop, "cut": cut}[fault](job, draw, alive)
            story += more
        for number in alive:
            job.ranks[number].tell("end")
        job.expect_end(alive, SUCCESS)
        job.expect_agreement()
    counted.extend(story)
    return f"{layout} on {backend}: {', '.join(story)}; {len(alive)} left; {len(counted)} faults"


if __name__ == "__main__":
    parser = make_parser(__doc__, 400, FAULTS, BACKENDS)
    parser.add_argument("--most", type=int, default=99, help="faults after which a run ends")
    run_seeds(run, **vars(parser.parse_args()))

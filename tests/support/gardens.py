"""One small run in the garden, to which tests do things halfway."""

AGENTS = 4
TICKS = 6
HALFWAY = 3
PLAY = f"play navigation seed=7 env.num_agents={AGENTS} env.max_ticks={TICKS}"


class Garden:
    """The run is named `demo`, and its policy is a `GatedPolicy`."""

    def __init__(self, project, policy, calm_digest):
        self._project, self._policy, self.calm_digest = project, policy, calm_digest

    def start(self, *words, **options):
        return self._project.start(
            PLAY, "run=demo", f"policy_uri={self._policy.uri}", "--json", *words, **options
        )

    def start_and_hold(self, *words, **options):
        """Play until each agent's call of the tick HALFWAY is in flight, and keep them there."""
        self._policy.hold(from_tick=HALFWAY)
        command = self.start(*words, **options)
        self._policy.wait_for_calls(AGENTS, tick=HALFWAY)
        return command

    def resume(self, *words, **options):
        return self._project.start("resume demo --json", *words, **options)

    def assert_ends_calmly(self, command, *, asked_again=0):
        """Open the gate. The story is that of a run without faults, and only lost calls were paid for twice."""
        self._policy.release()
        summary = command.wait(0).json
        assert (summary["status"], summary["digest"]) == ("finished", self.calm_digest)
        assert summary["waiting"] == []
        repeats = self._policy.repeats()
        assert len(repeats) == asked_again, repeats
        assert all(call.tick == HALFWAY for call in repeats), repeats

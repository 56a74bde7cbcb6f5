"""What an onlooker saw of a simulation. The checkers hold it against what the store has at the end."""

from collections import Counter, defaultdict

from bus import keys
from bus.storage import evidence
from contracts.records import Decided, record_key


class History:
    """
    acknowledged: the records that commits reported, new or repeated.
    positions: each that the log's head has had.
    input_ids: each key that was sent, with the request_id that came back.
    replies: each reply that was paid for, with its request_id.
    asks: each reply to a step that was paid for, with its request_id and its question.
    tool_runs: the request_id of each call of an outside tool that took effect.
    answers: each hold that a person settled, with the answer.
    forfeits: how often each call was in flight when a fault took it from its worker.
    """

    def __init__(self, store, uid):
        self._store, self._uid, self._client, self._keys = store, uid, store.client, keys.of(uid)
        self.acknowledged, self.positions, self.input_ids = [], [], []
        self.replies, self.holds, self.diary = [], [], []
        self.tool_runs, self.answers, self.asks = [], [], []
        self.forfeits = Counter()
        self.asked_though_recorded = []
        self.rollbacks = 0
        self._askers, self._zombies = defaultdict(set), set()

    def asked(self, consumer, request_id):
        """A zombie and its successor may both have a call in flight, and either may be the first to record."""
        self._askers[request_id].add(consumer)
        claim = self._client.hget(self._keys.claims, request_id) or b""
        if consumer in self._zombies and not claim.startswith(f"{consumer} ".encode()):
            self.forfeits[request_id] += 1  # It may have been handed the call after its lease had lapsed.
        if self._is_decided(request_id) and not self._askers[request_id] & self._zombies:
            self.asked_though_recorded.append(request_id)

    def oust(self, consumer, *, is_dead=False):
        """The worker is dead, or is taken for dead, so the calls that it has claimed may be bought again."""
        if not is_dead:
            self._zombies.add(consumer)
        claims = self._client.hgetall(self._keys.claims)
        self.forfeits.update(
            request.decode() for request, claim in claims.items() if claim.split()[0].decode() == consumer
        )

    def mark(self):
        return len(self.acknowledged), len(self.positions), len(self.input_ids)

    def rewind(self, mark):
        """The store has been rolled back to `mark`. No promise covers what it forgot."""
        self.rollbacks += 1
        for seen, length in zip((self.acknowledged, self.positions, self.input_ids), mark, strict=True):
            del seen[length:]
        self.forfeits.update(request for request, _ in self.replies if not self._is_decided(request))

    def _is_decided(self, request_id):
        return bool(evidence.find(self._store, self._uid, [record_key(Decided, request_id)]))

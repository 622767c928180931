"""Any sequence of calls leaves a store as it leaves a dict."""

from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

# Few pieces, so that keys often collide and are prefixes of each other.
PIECES = ["a", "A", "_", "%", "\\", "/", ":", ".", "é", "😀", "\uffff", "cron:", "audit:"]
prefixes = st.lists(st.sampled_from(PIECES), max_size=2).map("".join)
keys = prefixes.filter(bool)
values = st.sampled_from(["", "v"]) | st.text(
    st.characters(codec="utf-8", min_codepoint=1), max_size=8
)


class AgainstDict(RuleBasedStateMachine):
    def __init__(self, store):
        super().__init__()
        self.store, self.model = store, {}
        store.clear()

    def a_key(self, data):
        return data.draw(st.sampled_from(sorted(self.model)) | keys if self.model else keys)

    @rule(data=st.data(), value=values)
    def set(self, data, value):
        key = self.a_key(data)
        self.store.set(key, value)
        self.model[key] = value

    @rule(batch=st.dictionaries(keys, values, max_size=6))
    def set_many(self, batch):
        self.store.set_many(batch)
        self.model |= batch

    @rule(data=st.data())
    def get(self, data):
        key = self.a_key(data)
        assert self.store.get(key) == self.model.get(key)
        assert self.store.has(key) == (key in self.model)

    @rule(data=st.data(), in_a_batch=st.booleans())
    def delete(self, data, in_a_batch):
        key = self.a_key(data)
        self.store.delete_many([key, key]) if in_a_batch else self.store.delete(key)
        self.model.pop(key, None)

    @rule(data=st.data(), value=st.none() | values)
    def compare_and_set(self, data, value):
        key = self.a_key(data)
        held = self.model.get(key)
        expected = data.draw(st.just(held) | st.none() | values)
        assert self.store.compare_and_set(key, expected, value) == (held == expected)
        if held == expected:
            self.model.pop(key, None)
            self.model |= {} if value is None else {key: value}

    @rule(prefix=prefixes, after=prefixes, limit=st.none() | st.integers(0, 3))
    def list(self, prefix, after, limit):
        found = sorted(key for key in self.model if key.startswith(prefix) and key > after)
        assert self.store.list(prefix, after=after, limit=limit) == found[:limit]

    @invariant()
    def has_the_same_keys(self):
        assert self.store.list() == sorted(self.model)

    def teardown(self):
        assert dict(self.store.items(page=2)) == self.model


def test_store_behaves_as_a_dict(store):
    run_state_machine_as_test(
        seed(5)(lambda: AgainstDict(store)),
        settings=settings(
            max_examples=10,
            stateful_step_count=20,
            # Shrinking a failure on S3 takes minutes.
            phases=[Phase.generate],
            suppress_health_check=list(HealthCheck),
        ),
    )

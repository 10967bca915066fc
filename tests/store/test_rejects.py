from stillmark.readings import Reason, Reject
from stillmark.store.rejects import KEPT_GROUPS, KEPT_REJECTS
from stillmark.store.store import Store


def test_a_noisy_logger_pushes_no_other_source_out_and_payloads_are_whole(tmp_path):
    payload = b"[" + b"1, " * 2000 + b"oops"
    with Store.writing(tmp_path, durable=False) as store, store.transaction():
        store.rejects.add([Reject(Reason.MALFORMED, "bad", "sensors/quiet", payload=payload)], 1)
        for at in (2, 3):
            store.rejects.add([Reject(Reason.BAD_TIME, f"at {at}", "sensors/noisy")] * KEPT_REJECTS, at)
        assert store.rejects.groups() == [
            ("sensors/noisy", "bad_time", 2 * KEPT_REJECTS, 2, 3, "at 3", 0),
            ("sensors/quiet", "malformed", 1, 1, 1, "bad", len(payload)),
        ]
        assert store.rejects.payload("sensors/quiet", "malformed") == payload
        store.rejects.add([Reject(Reason.BAD_NAME, "", f"sensors/{i}") for i in range(KEPT_GROUPS + 5)], 4)
        assert len(store.rejects.groups()) == KEPT_GROUPS

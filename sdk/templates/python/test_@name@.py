from sslrun.testing import MockHost

from @name@ import @Name@


def test_a_jump_saves_the_model():
    host = MockHost(@Name@, options={"ratio": 3})
    host.fire("on_backward", loss=1.0)
    host.fire("on_backward", loss=2.5)
    assert host.calls() == []

    # The mean outlives a resume.
    host.restart()
    host.fire("on_backward", loss=9.0)
    assert host.calls() == ['checkpoint_model("jump")']

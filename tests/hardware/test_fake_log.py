from cropline_hardware.gpio.fake import next_transitions


def test_a_half_written_transition_is_read_once_it_is_whole(tmp_path):
    with (tmp_path / "log").open("wb", 0) as writer, (tmp_path / "log").open("rb") as reader:
        writer.write(b"5 17 1\n12")
        assert next_transitions(reader) == [(5, 17, True)]
        writer.write(b"34 17 0\n")
        assert next_transitions(reader) == [(1234, 17, False)]

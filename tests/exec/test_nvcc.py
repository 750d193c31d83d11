"""The programs of programs/, which check their own numbers."""

import functools
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

pytestmark = pytest.mark.skipif(shutil.which("nvcc") is None, reason="there is no nvcc")

USUAL = "-arch=sm_90 -lineinfo -cudart=shared"


@pytest.fixture(scope="session")
def program(tmp_path_factory):
    @functools.cache
    def build(name, options=USUAL):
        made = tmp_path_factory.mktemp(name) / name
        source = Path(__file__).parent / "programs" / f"{name}.cu"
        subprocess.run(["nvcc", source, "-o", made, *options.split()], check=True)
        return made

    return build


@pytest.mark.parametrize(
    "scenario",
    [
        "symbols",
        "host_memory",
        "pitched_copies",
        "threads",
        "after_a_reset",
        "cooperative",
        "written_ones",
    ],
)
def test_serves(flatir, program, scenario):
    outcome = flatir("exec", "--check", "--", program("runtime"), scenario)
    outcome.assert_clean()
    assert outcome.output == f"{scenario} is done\n"


def test_prints_at_the_next_wait(flatir, program):
    lines = flatir("exec", "--", program("runtime"), "printing").output.splitlines()
    assert lines[:4] == ["queued", *(f"block {block} of three" for block in range(3))]


def test_offers_no_time(flatir, program):
    outcome = flatir("exec", "--", program("runtime"), "timing")
    outcome.assert_clean()
    assert outcome.says("no GPU time")


def test_describes_the_card(flatir, program):
    outcome = flatir("exec", "--arch=sm_120", "--", program("runtime"), "card")
    assert outcome.output.startswith("Simulated RTX 5090 12.0, 3 blocks")


@pytest.mark.parametrize(
    ("scenario", "text"),
    [
        ("assertion", "threadIdx.x < limit"),
        ("past_the_end", "at offset 128 of an allocation of 128 bytes"),
        ("use_after_free", "where nothing is allocated"),
        ("pageable_pointer", "where nothing is allocated"),
        ("block_too_large", "a block has 2048 threads"),
        ("cooperative_too_large", "the card holds 4224 at once"),
        ("copy_too_long", "a copy of 20 bytes at offset 0 leaves an allocation of 16"),
        ("copy_the_wrong_way", "said to be on the host"),
        ("textures", "does not serve `cudaCreateTextureObject`"),
        ("graphs", "does not serve `cudaStreamBeginCapture`"),
    ],
)
def test_fails_although_the_program_does_not(flatir, program, scenario, text):
    outcome = flatir("exec", "--", program("runtime"), scenario)
    assert text in outcome.only_error()["message"]
    assert outcome.output == f"{scenario} is done\n"


def test_names_the_line_and_the_argument(flatir, program, marked_lines):
    error = flatir("exec", "--", program("runtime"), "past_the_end").only_error()
    assert marked_lines(error) == {"scale writes"}
    assert error["labels"][0]["text"].endswith("at byte 128 of argument 1")


@pytest.mark.parametrize(
    ("scenario", "line", "byte"),
    [("unwritten_input", "scale writes", 124), ("unwritten_total", "sum_up adds", 0)],
)
def test_finds_unwritten_memory(flatir, program, marked_lines, scenario, line, byte):
    options = ["--check", "--deny=unwritten-global"]
    error = flatir("exec", *options, "--", program("runtime"), scenario).only_error()
    assert (error["name"], marked_lines(error)) == ("unwritten-global", {line})
    assert f"at byte {byte} of" in error["labels"][0]["text"]


def test_reports_a_race_once_and_as_asked(flatir, program, marked_lines):
    command = ["--allow=uninitialized", "--", program("runtime"), "race_in_kernel"]
    flatir("exec", *command).assert_clean()
    flatir("exec", "--check", "--allow=data-race", *command).assert_clean()
    error = flatir("exec", "--check", *command).only_error()
    assert error["labels"][0]["text"].endswith(" of tile")
    assert marked_lines(error) == {"reverse writes", "reverse reads"}


@pytest.mark.parametrize(
    ("scenario", "name", "lines"),
    [
        ("two_streams", "stream-race", {"produce writes", "consume reads"}),
        ("event_too_early", "stream-race", {"produce writes", "consume reads"}),
        ("wrong_stream_awaited", "stream-race", {"produce writes", "consume reads"}),
        ("destroyed_stream", "stream-race", {"produce writes", "consume reads"}),
        ("copy_does_not_wait", "stream-race", {"produce writes"}),
        ("memset_does_not_block", "stream-race", {""}),
        ("halves_overlap", "stream-race", {"produce writes"}),
        ("atomics_and_a_copy", "stream-race", {""}),
        ("freed_too_early", "stream-race", {"produce writes"}),
        ("host_reads_pinned", "host-race", set()),
        ("host_refills_pinned", "host-race", set()),
        ("host_reads_managed", "host-race", {"produce writes"}),
    ],
)
def test_finds_a_missing_wait(flatir, program, marked_lines, scenario, name, lines):
    command = ["exec", "--check", "--", program("streams"), scenario]
    error = flatir(*command).only_error()
    assert (error["name"], marked_lines(error)) == (name, lines)
    flatir(*command, FIX="1").assert_clean()


@pytest.mark.parametrize(
    ("scenario", "names"),
    [("behind_host_function", ["host-signal"] * 2), ("volatile_stores", ["volatile-data"])],
)
def test_warns_of_a_wait_that_it_cannot_see(flatir, program, scenario, names):
    command = ["--", program("streams"), scenario]
    assert flatir("exec", "--check", *command).status == 0
    denied = flatir("exec", "--check", "--deny=race", *command)
    assert [error["name"] for error in denied.errors] == names
    flatir("exec", "--check", *command, FIX="1").assert_clean()


def test_a_default_stream_for_each_thread(flatir, program):
    flatir("exec", "--check", "--", program("streams"), "own_default_stream").assert_clean()
    own = program("streams", f"{USUAL} --default-stream=per-thread")
    command = ["exec", "--check", "--", own, "own_default_stream"]
    assert flatir(*command).only_error()["name"] == "stream-race"
    flatir(*command, FIX="1").assert_clean()


SEVERAL = "-gencode=arch=compute_80,code=compute_80 -gencode=arch=compute_90,code=compute_90"
ONLY_CUBIN = "-gencode=arch=compute_90,code=sm_90"


@pytest.mark.parametrize(
    ("options", "arch", "target"),
    [
        (SEVERAL, "sm_89", 800),
        (SEVERAL, "sm_100", 900),
        ("-arch=sm_90a --compress-mode=speed", "sm_90", 900),
        ("-arch=sm_100f --no-compress", "sm_100f", 1000),
    ],
)
def test_takes_the_newest_ptx_that_the_card_runs(flatir, program, options, arch, target):
    outcome = flatir("exec", "--arch", arch, "--", program("small", f"-cudart=shared {options}"))
    outcome.assert_clean()
    assert outcome.output == f"{target}\n"


def test_finds_the_ptx_and_the_lines_in_a_cubin(flatir, program, marked_lines):
    small = program("small", f"-cudart=shared -lineinfo {ONLY_CUBIN}")
    error = flatir("exec", "--check", "--allow=uninitialized", "--", small, "race").only_error()
    assert marked_lines(error) == {"reverse writes", "reverse reads"}


def test_warns_when_a_card_would_run_other_code(flatir, program):
    small = program(
        "small", f"-cudart=shared -gencode=arch=compute_80,code=compute_80 {ONLY_CUBIN}"
    )
    outcome = flatir("exec", "--", small)
    assert outcome.output == "800\n" and outcome.says("machine code for sm_90")


@pytest.mark.parametrize(
    ("options", "arch", "advice"),
    [
        ("-arch=sm_90", "sm_90", "-cudart shared"),
        (f"-cudart=shared {ONLY_CUBIN}", "sm_90", "-lineinfo"),
        (f"-cudart=shared {ONLY_CUBIN}", "sm_80", "--arch"),
    ],
)
def test_says_how_to_build_what_it_cannot_run(flatir, program, options, arch, advice):
    outcome = flatir("exec", "--arch", arch, "--", program("small", options))
    assert advice in outcome.only_error()["help"]


def test_cublas_can_be_set_up_but_not_used(flatir, program):
    linked = program("cublas", "-cudart=shared -lcublas")
    assert flatir("exec", "--", linked).only_error()["message"].endswith("`cublasSscal_v2`")


def test_replays_a_recording(flatir, program, tmp_path):
    recording = flatir(
        "exec", "--check", "--record", tmp_path, "--", program("runtime"), "many_arguments"
    )
    recording.assert_clean()
    assert recording.says("recorded 4 cases")
    replay = flatir("test", tmp_path, "--deny-warnings", "--device=sim")
    assert replay.status == 0 and "4 passed, 0 failed" in replay.output, replay
    assert replay.output.count("recording") >= 4

    # The recording of `gather` holds the sums, and fails if they change.
    case = next(tmp_path.glob("gather-*.toml"))
    saved = tmp_path / case.read_text().partition('recorded = "')[2].partition('"')[0]
    sums = np.load(saved).view(np.int32)
    np.testing.assert_array_equal(sums, [*range(16), *(50 + 3 * np.arange(32))])
    np.save(saved, (sums + 1).view(np.uint8))
    assert flatir("test", case, "--device=sim").status == 1


def test_a_recorded_race_fails_again(flatir, program, tmp_path):
    flatir("exec", "--check", "--record", tmp_path, "--", program("runtime"), "race_in_kernel")
    assert "data-race" in {it.get("name") for it in flatir("test", tmp_path).errors}


def test_records_a_repeat_that_fails(flatir, program, tmp_path):
    flatir("exec", "--record", tmp_path, "--", program("runtime"), "bad_data_later")
    assert "1 passed, 1 failed" in flatir("test", tmp_path).output


def test_bounds_a_recording_and_replaces_nothing(flatir, program, tmp_path):
    command = ["exec", "--record", tmp_path, "--", program("runtime")]
    outcome = flatir(*command, "many_launches")
    assert outcome.says("left out 4 of the launches of `scale`, because a kernel gets at most 16")
    cases = list(tmp_path.glob("*.toml"))
    assert len(cases) == 16

    cases[0].write_text("edited")
    assert flatir(*command, "many_launches").says("has their cases already")
    assert cases[0].read_text() == "edited"


def test_leaves_out_a_launch_that_is_too_large(flatir, program, tmp_path):
    command = ["--record", tmp_path, "--record-limit=1", "--", program("runtime"), "large_launch"]
    assert flatir("exec", *command).says("would pass the --record-limit of 1 MiB")
    assert not [it for it in tmp_path.rglob("*") if it.is_file()]

"""What apt and dpkg print, among whatever else comes on the same stream."""

from hypothesis import given
from hypothesis import strategies as st

from rackwright.packages.apt import Outcome
from rackwright.packages.database import Package, parse_packages, unfinished
from rackwright.packages.guard import harm, parse_dry_run
from tests.fuzzing import fuzz

WORDS = ["ii ", "hHR", "rc ", "Inst ", "Remv ", "E: ", "dpkg: error", "nvidia-open", ":all", "590.48.01-1"]
NOISE = st.lists(st.sampled_from([*WORDS, *"\t\t\t\n ([])"]) | st.text(max_size=2), max_size=12).map("".join)


def test_a_warning_with_tabs_in_it_is_no_package():
    listing = "\t\t\nwarning:\tnear line 4\tx\nii \tfio:amd64\t3\n"
    assert parse_packages(listing, "amd64") == {"fio": Package("fio", "3", "ii ")}


@fuzz(200)
@given(NOISE)
def test_noise_hides_no_row_of_dpkg(noise):
    packages = parse_packages(f"{noise}\nhi \tfio:amd64\t3\niU \tlibc6:i386\t2\n", "amd64")
    assert packages["fio"].held
    assert Package("libc6:i386", "2", "iU ") in unfinished(packages)


@fuzz(200)
@given(NOISE)
def test_noise_hides_no_step_of_apts_plan(noise):
    plan = parse_dry_run(f"{noise}\nInst fio [2] (3 Debian [amd64])\nRemv old:amd64 [1]\n", "amd64")
    assert (plan.installs["fio"], plan.removals[-1]) == ("3", "old")
    assert harm(plan, {}, ())


@fuzz(200)
@given(NOISE, NOISE)
def test_a_complaint_is_one_short_line_with_no_login(before, after):
    complaint = Outcome(False, f"{before} https://me:secret@mirror.invalid/ {after}").complaint
    assert ("secret" in complaint, "\n" in complaint, len(complaint) <= 300) == (False, False, True)

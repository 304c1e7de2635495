//! Workers that tell one block which deltas their players want.

use syncgrove_loom_tests::{ages_after_race, assert_endings};

#[test]
fn no_wanted_age_is_lost_and_none_outlasts_its_tick() {
    let expected = 1 << 63 | 0b1011;
    assert_endings(&[[expected, 0]], |_| ages_after_race([&[1, 2], &[2, 64], &[4, 65]]));
}

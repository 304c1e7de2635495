//! Workers that tell one block which deltas their players want.

use syncgrove_loom_tests::{assert_endings, wanted_after_race};

#[test]
fn no_wanted_kind_or_lane_is_lost_and_no_kind_outlasts_its_tick() {
    let expected = vec![(1, 0b1), (2, 0b111), (63, 0b1000)];
    assert_endings(&[[expected, vec![]]], |_| {
        wanted_after_race([&[(1, 0b1), (2, 0b011)], &[(2, 0b110), (63, 0b1000)]])
    });
}

use proptest::prelude::*;

use super::frame;
use crate::bits::{BitReader, BitWriter, Malformed};
use crate::link::inbox::{AckFrame, MAX_ACK_PAGES};

fn bytes(frame: &AckFrame) -> Vec<u8> {
    BitWriter::build(|out| frame.write(out))
}

fn read(bytes: &[u8]) -> Result<AckFrame, Malformed> {
    AckFrame::read(&mut BitReader::new(bytes))
}

proptest! {
    #![proptest_config(crate::seeded_cases())]

    #[test]
    fn a_frame_round_trips_and_no_part_of_it_reads(
        (base, shift) in (any::<u64>(), 1..64),
        offsets in prop::collection::vec(0..990u64, 1..60),
        held_micros: u32,
    ) {
        let sequences = offsets.iter().map(|offset| (base >> shift) + offset);
        let frame = AckFrame { held_micros, ..frame(sequences) };
        let bytes = bytes(&frame);
        prop_assert_eq!(read(&bytes), Ok(frame));
        for length in 0..bytes.len() {
            prop_assert_eq!(read(&bytes[..length]), Err(Malformed));
        }
    }

    #[test]
    fn no_bytes_acknowledge_anything_after_the_newest(bytes: [u8; 160]) {
        if let Ok(frame) = read(&bytes) {
            let (page, bits) = frame.pages().next().unwrap();
            prop_assert_eq!(page, frame.newest.page());
            prop_assert!(bits / frame.newest.bit() <= 1);
        }
    }
}

#[test]
fn a_page_without_loss_takes_one_bit() {
    let whole = frame(0..1000);
    assert_eq!(whole.page_count, MAX_ACK_PAGES);
    assert_eq!(read(&bytes(&whole)).as_ref(), Ok(&whole));
    assert_eq!(bytes(&whole).len(), bytes(&frame(992..1000)).len() + 4);
}

#[test]
fn pages_before_the_first_are_ignored() {
    let frame = AckFrame { page_count: 5, ..frame([1, 34]) };
    assert_eq!(frame.pages().collect::<Vec<_>>(), [(1, 0b100), (0, 0b10)]);
}

//! The page of `inspect`.

use maud::html;

use super::chart::{GREY, colour};
use super::html::{Page, Share, figure, section, shares, tile};
use crate::check::Check;
use crate::inspection::Inspection;

pub(super) fn of(own: &Inspection) -> Page {
    let share = |name: &str, note: String, bytes: u64, colour| Share {
        name: name.into(),
        note,
        value: bytes as f64,
        colour,
    };
    let types = own.types.iter().enumerate();
    let by_type = types.clone().map(|(at, of)| {
        share(&of.name, format!("objects: {}", figure(of.objects as f64)), of.bytes, colour(at))
    });
    let rest = [
        ("Key frames", "for seeking", own.key_frame_bytes),
        ("Players", "viewpoints, worlds and groups", own.player_bytes),
        ("Other", "headers, relations and despawns", own.other_bytes),
    ];
    let mut by_type = Vec::from_iter(
        by_type.chain(rest.map(|(name, note, bytes)| share(name, note.into(), bytes, GREY))),
    );
    let mut by_node = Vec::from_iter(types.flat_map(|(at, of)| {
        of.nodes.iter().map(move |part| {
            let note = part
                .count
                .map_or(String::new(), |count| format!("times: {}", figure(count as f64)));
            share(&format!("{} · {}", of.name, part.name), note, part.bytes, colour(at))
        })
    }));
    for list in [&mut by_type, &mut by_node] {
        list.retain(|share| share.value > 0.0);
        list.sort_by(|a, b| b.value.total_cmp(&a.value));
    }
    let whole = own.bytes as f64;
    let headline = html! {
        @if own.is_cut_short { p.warning { "The recording was cut short. This is all of its whole ticks." } }
        .tiles {
            (tile("Length", own.seconds, "s", &format!("ticks: {}", figure(own.ticks as f64))))
            (tile("Size", whole / 1e6, "MB", &format!("{} kB a second", figure(whole / 1e3 / own.seconds))))
            (tile("Objects", own.objects as f64, "", &format!("players: {}, at the end", figure(own.players as f64))))
            @if let Some(bytes) = own.bytes_per_change { (tile("Each change", bytes, "bytes", "with all else counted")) }
        }
    };
    let note = "Each change is recorded once. A player is sent only those in its scope, so this shows what changes \
                most, and not what a player's link carries.";
    let body = html! { (shares("By type", "bytes", &by_type, whole)) (shares("By node", "bytes", &by_node, whole)) };
    Page {
        title: own.file.clone(),
        check: Check::default(),
        headline,
        settings: vec![
            ("First tick".into(), own.first_tick.to_string()),
            ("World digest".into(), own.world_digest.clone()),
        ],
        body: section("Where the bytes go", note, body),
    }
}

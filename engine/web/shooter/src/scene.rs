//! What the page draws, in the forms of `page/types.js`.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use syncgrove::{Client, PlayerId};
use syncgrove_shooter::map::{EXTENT, Map};
use syncgrove_shooter::types::{Arena, Item, Score};
use syncgrove_shooter::{News, View};

pub type Scores = BTreeMap<PlayerId, Score>;

pub fn scores(client: &Client, view: &View) -> Scores {
    view.arena.and_then(|own| client.entries(own, Arena::SCORES)).into_iter().flatten().collect()
}

fn name(scores: &Scores, player: PlayerId) -> &str {
    scores.get(&player).map_or("", |score| &score.name)
}

fn item(item: Item) -> Value {
    match item {
        Item::Rifle => json!({ "kind": "rifle" }),
        Item::Launcher(rockets) => json!({ "kind": "launcher", "rockets": rockets }),
        Item::Medkit => json!({ "kind": "medkit" }),
    }
}

pub fn scene(view: &View, news: &[News], scores: &Scores) -> Value {
    let figures = view.figures.iter().map(|figure| {
        json!({
            "name": name(scores, figure.player),
            "at": figure.body.motion.position.to_array(),
            "aim": figure.body.aim,
            "team": figure.team,
            "health": figure.health,
            "isDown": figure.body.is_down,
            "isMe": Some(figure.id) == view.soldier,
        })
    });
    let effects = news.iter().filter_map(|news| match *news {
        News::Tracer(shooter, to) => {
            let shooter = view.figures.iter().find(|figure| figure.id == shooter)?;
            let from = shooter.body.motion.position.to_array();
            Some(json!({ "kind": "tracer", "from": from, "at": to.to_array(), "team": shooter.team }))
        }
        News::Blast(at) => Some(json!({ "kind": "blast", "at": at.to_array() })),
        _ => None,
    });
    let walls = Map::of(view.round).walls();
    let pickups = view.pickups.iter().map(|(_, own)| (own.spot.0.to_array(), item(own.item)));
    json!({
        "extent": EXTENT.to_array(),
        "walls": Vec::from_iter(walls.map(|own| [own.centre, own.extent].map(|it| it.to_array()))),
        "figures": Value::from_iter(figures),
        "rockets": Vec::from_iter(view.rockets.iter().map(|own| own.to_array())),
        "jeeps": Vec::from_iter(view.jeeps.iter().map(|own| own.to_array())),
        "pickups": Vec::from_iter(pickups),
        "items": Value::from_iter(view.gear.items.iter().copied().map(item)),
        "effects": Value::from_iter(effects),
    })
}

pub fn board(view: &View, scores: &Scores) -> Value {
    let rows = view.figures.iter().filter_map(|figure| {
        let Score { name, kills, deaths } = scores.get(&figure.player)?;
        let (team, is_me) = (figure.team, Some(figure.id) == view.soldier);
        Some(json!({ "name": name, "kills": kills, "deaths": deaths, "team": team, "isMe": is_me }))
    });
    rows.collect()
}

pub fn chat(news: &[News], scores: &Scores) -> impl Iterator<Item = Value> {
    news.iter().filter_map(|news| match news {
        News::Chat(from, text) => Some(json!({ "name": name(scores, *from), "text": text })),
        _ => None,
    })
}

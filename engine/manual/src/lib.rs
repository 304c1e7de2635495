//! Runs the code in the manual as doctests. The pages lie outside the published crates, so those
//! cannot include them.

#[cfg(doctest)]
mod pages {
    #[doc = include_str!("../../../README.md")]
    struct Readme;

    #[doc = include_str!("../../../docs/authority-and-blending.md")]
    struct AuthorityAndBlending;

    #[doc = include_str!("../../../docs/bevy.md")]
    struct Bevy;

    #[doc = include_str!("../../../docs/browser.md")]
    struct Browser;

    #[doc = include_str!("../../../docs/collections.md")]
    struct Collections;

    #[doc = include_str!("../../../docs/edges.md")]
    struct Edges;

    #[doc = include_str!("../../../docs/guide.md")]
    struct Guide;

    #[doc = include_str!("../../../docs/interest-and-bandwidth.md")]
    struct InterestAndBandwidth;

    #[doc = include_str!("../../../docs/lifecycle.md")]
    struct Lifecycle;

    #[doc = include_str!("../../../docs/networking.md")]
    struct Networking;

    #[doc = include_str!("../../../docs/prediction.md")]
    struct Prediction;

    #[doc = include_str!("../../../docs/recipes.md")]
    struct Recipes;

    #[doc = include_str!("../../../docs/recording.md")]
    struct Recording;

    #[doc = include_str!("../../../docs/scenarios.md")]
    struct Scenarios;

    #[doc = include_str!("../../../docs/reports.md")]
    struct Reports;

    #[doc = include_str!("../../../docs/schemas.md")]
    struct Schemas;

    #[doc = include_str!("../../../docs/testing.md")]
    struct Testing;

    #[doc = include_str!("../../../docs/tool.md")]
    struct Tool;
}

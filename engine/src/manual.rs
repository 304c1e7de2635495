//! Runs the code in the manual as doctests.

#[cfg(feature = "schema-file")]
#[doc = include_str!("../../docs/schemas.md")]
struct Schemas;

#[doc = include_str!("../../README.md")]
struct Readme;

#[doc = include_str!("../../docs/guide.md")]
struct Guide;

#[doc = include_str!("../../docs/interest-and-bandwidth.md")]
struct InterestAndBandwidth;

#[doc = include_str!("../../docs/lifecycle.md")]
struct Lifecycle;

#[doc = include_str!("../../docs/authority-and-blending.md")]
struct AuthorityAndBlending;

#[doc = include_str!("../../docs/testing.md")]
struct Testing;

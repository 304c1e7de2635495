//! The derive macros of syncgrove.

//! The places where people are told.

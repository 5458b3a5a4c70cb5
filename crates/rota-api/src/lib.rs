//! Requests, replies, errors and the client that every door shares.

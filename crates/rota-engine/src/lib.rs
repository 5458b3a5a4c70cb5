//! The one service behind every door, and its loops.

//! Fakes, mock servers and the promise checker, for tests only.

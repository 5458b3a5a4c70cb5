//! Rules to instants, and text to rules.

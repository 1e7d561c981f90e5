//! launchers

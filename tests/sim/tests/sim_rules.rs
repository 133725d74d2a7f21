//! The simulator refuses what AWS refuses.

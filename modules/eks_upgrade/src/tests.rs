//! Table tests of the route and its checks.

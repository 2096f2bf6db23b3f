//! Load plans and their schedules.

//! Durations and sizes.

use chrono::{NaiveDate, TimeZone};
use chrono_tz::Europe::Berlin;
use siltline_project::{Period, Size};

fn period(text: &str) -> Period {
    text.parse().unwrap()
}

#[test]
fn durations_read_as_written() {
    for (text, seconds) in [("90s", 90), ("15m", 900), ("12h", 43_200), ("30d", 2_592_000), ("2w", 1_209_600)] {
        assert_eq!((period(text).duration().as_secs(), period(text).to_string().as_str()), (seconds, text));
    }
    assert_eq!(period(" 18 Months "), period("18mo"));
    for text in ["", "7", "d", "-1d", "1.5h", "1h30m", "6M", "99999999999d"] {
        assert!(text.parse::<Period>().is_err(), "{text}");
    }
}

#[test]
fn months_and_years_go_by_the_calendar() {
    let before = |length, day: &str| period(length).before_date(day.parse::<NaiveDate>().unwrap()).to_string();
    assert_eq!(before("1mo", "2024-03-31"), "2024-02-29");
    assert_eq!(before("7y", "2024-02-29"), "2017-02-28");
    assert_eq!(before("4000000000y", "2024-02-29"), "0001-01-01");
}

#[test]
fn days_keep_the_wall_clock_and_hours_do_not() {
    let after_the_change = Berlin.with_ymd_and_hms(2026, 3, 29, 12, 0, 0).unwrap();
    assert_eq!(period("1d").before(after_the_change).to_rfc3339(), "2026-03-28T12:00:00+01:00");
    assert_eq!(period("24h").before(after_the_change).to_rfc3339(), "2026-03-28T11:00:00+01:00");
    let a_day_after_the_gap = Berlin.with_ymd_and_hms(2026, 3, 30, 2, 30, 0).unwrap();
    assert_eq!(period("1d").before(a_day_after_the_gap).to_rfc3339(), "2026-03-29T01:30:00+01:00");
}

#[test]
fn sizes_are_powers_of_1024() {
    for (text, bytes) in [("256MB", 256 << 20), ("1.5 GiB", 3 << 29), ("4g", 4 << 30), ("512kb", 512 << 10)] {
        assert_eq!(text.parse(), Ok(Size { bytes }), "{text}");
    }
    assert!(["1024", "-1GB", "GB", "1PB"].iter().all(|text| text.parse::<Size>().is_err()));
    assert_eq!([0, 1536, 1 << 30].map(|bytes| Size { bytes }.to_string()), ["0B", "1.5KB", "1GB"]);
}

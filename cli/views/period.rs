//! The values of `--since` and `--until`.

use jiff::civil::{Date, Time};
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp};

/// A bare date means `time_of_day` on it.
pub fn moment(text: &str, time_of_day: Time) -> Result<Timestamp, &'static str> {
    let moment = if text.contains(':') {
        text.parse()
    } else if let Ok(date) = text.parse::<Date>() {
        TimeZone::UTC.to_timestamp(date.to_datetime(time_of_day))
    } else {
        let now = Timestamp::now().to_zoned(TimeZone::UTC);
        text.parse().and_then(|ago: Span| now.checked_sub(ago.abs())).map(|then| then.timestamp())
    };
    moment.map_err(|_| "write a day (2026-03-01), an instant (2026-03-01T09:00Z) or a time ago (7d)")
}

//! When a usage limit resets, where a service says so only in words.

use jiff::civil::{DateTime, Time};
use jiff::{SignedDuration, Timestamp, ZonedDateTime};
use ralph_core::regex;

pub fn reset_time(error: &str, now: &ZonedDateTime) -> Option<Timestamp> {
    time_of_day(error, now).or_else(|| now.timestamp().checked_add(wait(error)?).ok())
}

/// Reads `try again in 2 hours` or `will reset after 2h3m4s`.
fn wait(error: &str) -> Option<SignedDuration> {
    let stated = regex!(r"(?i)(?:again|retry|resets?) (?:in|after) ((?:[0-9.]+ ?[hms][a-z]* ?)+)");
    stated.captures(error)?[1]
        .trim()
        .to_lowercase()
        .parse()
        .ok()
}

/// Reads `try again at 3:10 PM` or `at Jan 3rd, 2027 10:10 AM`, which are in local time.
fn time_of_day(error: &str, now: &ZonedDateTime) -> Option<Timestamp> {
    let stated = regex!(
        r"(?i)try again at (?:(?<day>[a-z]{3} [0-9]+)[a-z]{2}, (?<year>[0-9]{4}) )?(?<time>[0-9]+:[0-9]+ [AP]M)"
    );
    let found = stated.captures(error)?;
    let time = &found["time"];
    let moment = match found.name("day") {
        Some(day) => {
            let whole = format!("{} {} {time}", day.as_str(), &found["year"]);
            DateTime::strptime("%b %d %Y %I:%M %p", whole).ok()?
        }
        None => now
            .date()
            .to_datetime(Time::strptime("%I:%M %p", time).ok()?),
    };
    let moment = moment.to_zoned_datetime(now.time_zone().clone()).ok()?;
    // The seconds are cut off, so the reset can be up to a minute later.
    Some(moment.timestamp() + SignedDuration::from_mins(1))
}

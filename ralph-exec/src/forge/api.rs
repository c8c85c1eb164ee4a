//! Requests to a forge's REST API, one at a time and within its limits.

use std::collections::HashMap;
use std::time::Duration;

use jiff::Timestamp;
use parking_lot::Mutex;
use ralph_core::regex;
use ralph_core::text::{head, one_line, tail};
use reqwest::header::{self, HeaderMap, HeaderValue};
use reqwest::{Client, Method, Response, StatusCode, Url};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::time::{Instant, sleep, sleep_until};

use crate::error::{Error, Result};
use crate::notify::retry_after;

const REQUEST_TIME: Duration = Duration::from_secs(60);
/// What GitHub asks for when it limits a client and names no time.
const UNSTATED_LIMIT: Duration = Duration::from_mins(1);
const MAX_TRIES: u32 = 6;
const MAX_PAGES: usize = 1000;
const MAX_MESSAGE_BYTES: usize = 300;

/// How a forge that is down or at its rate limit is waited for.
#[derive(Clone, Copy)]
pub struct Patience {
    /// The first wait after a failure. Later ones double.
    pub back_off: Duration,
    /// Is told of each wait, and of its cause.
    pub on_wait: fn(Duration, &Error),
}

impl Patience {
    /// Tries `work` a few times, while the forge is unavailable. It must do no harm if repeated.
    pub async fn retry<T, F>(self, work: impl Fn() -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        for earlier_failures in 0..MAX_TRIES - 1 {
            match work().await {
                Err(error @ Error::ForgeUnavailable { wait, .. }) => {
                    let back_off = self.back_off.saturating_mul(1 << earlier_failures);
                    let wait = wait.map_or(back_off, |asked| asked.max(back_off));
                    (self.on_wait)(wait, &error);
                    sleep(wait).await;
                }
                result => return result,
            }
        }
        work().await
    }
}

#[derive(Clone)]
struct Page {
    text: String,
    next: Option<String>,
    etag: Option<String>,
}

pub struct Api {
    client: Client,
    base: Url,
    write_gap: Duration,
    next_write: Mutex<Instant>,
    /// For reading only. A write that seems to fail may have happened, so its caller must look first.
    patience: Option<Patience>,
    /// A page that has not changed costs nothing of the rate limit.
    pages: Mutex<HashMap<Url, Page>>,
}

impl Api {
    pub fn new(
        base: &str,
        token: Option<&str>,
        write_gap: Duration,
        patience: Option<Patience>,
    ) -> Result<Self> {
        let mut headers = HeaderMap::new();
        headers.insert(
            header::ACCEPT,
            HeaderValue::from_static("application/vnd.github+json"),
        );
        headers.insert(
            "x-github-api-version",
            HeaderValue::from_static("2022-11-28"),
        );
        if let Some(token) = token {
            let invalid = "the forge's token has characters that no token has. Copy it again";
            let mut login = HeaderValue::try_from(format!("Bearer {token}"))
                .map_err(|_| Error::Forge(invalid.into()))?;
            login.set_sensitive(true);
            headers.insert(header::AUTHORIZATION, login);
        }
        // A redirect to another host goes without the token.
        let client = Client::builder()
            .timeout(REQUEST_TIME)
            .user_agent(concat!("ralph/", env!("CARGO_PKG_VERSION")))
            .default_headers(headers)
            .build()
            .map_err(|error| Error::Forge(format!("no request can be made: {error}")))?;
        let base = Url::parse(base).ok().filter(Url::has_host).ok_or_else(|| {
            Error::Forge("GITEA_URL or GITHUB_API_URL is no URL. Begin it with `https://`".into())
        })?;
        Ok(Self {
            client,
            base,
            write_gap,
            next_write: Mutex::new(Instant::now()),
            patience,
            pages: Mutex::default(),
        })
    }

    /// Each part of `path` is escaped.
    pub fn url(&self, path: &str) -> Url {
        let mut url = self.base.clone();
        let mut segments = url.path_segments_mut().expect("the base has a host");
        segments.pop_if_empty().extend(path.split('/'));
        drop(segments);
        url
    }

    pub async fn get<T: DeserializeOwned>(&self, url: Url) -> Result<T> {
        parse(&self.page(&url).await?.text, &url)
    }

    /// `None` if there is no such thing.
    pub async fn find<T: DeserializeOwned>(&self, url: Url) -> Result<Option<T>> {
        unless_absent(self.get(url).await)
    }

    /// Every page from this one on, by the `Link` headers.
    pub async fn linked_pages<T: DeserializeOwned>(&self, mut url: Url) -> Result<Vec<T>> {
        let mut pages = vec![];
        while pages.len() < MAX_PAGES {
            let page = self.page(&url).await?;
            pages.push(parse(&page.text, &url)?);
            let Some(next) = page.next else {
                return Ok(pages);
            };
            url = match url.join(&next) {
                Ok(next) if next.origin() == self.base.origin() => next,
                _ => return Err(not_understood(&url, "its next page is on another server")),
            };
        }
        Err(too_many_pages(&url))
    }

    /// The items of every page, by their numbers, up to the first that has none.
    pub async fn numbered_pages<P: DeserializeOwned, T>(
        &self,
        url: Url,
        items_of: fn(P) -> Option<Vec<T>>,
    ) -> Result<Vec<T>> {
        let mut all = vec![];
        for number in 1..=MAX_PAGES {
            let page = with_query(url.clone(), &[("page", &number.to_string())]);
            match items_of(self.get(page).await?) {
                Some(items) if !items.is_empty() => all.extend(items),
                _ => return Ok(all),
            }
        }
        Err(too_many_pages(&url))
    }

    /// The end of a text that may be very long.
    pub async fn end_of(&self, url: Url, max_bytes: usize) -> Result<String> {
        let mut response = self.send(Method::GET, &url, None, None).await?;
        let mut kept = vec![];
        while let Some(chunk) = response
            .chunk()
            .await
            .map_err(|error| self.unreachable(error))?
        {
            kept.extend(chunk);
            kept.drain(..kept.len().saturating_sub(2 * max_bytes));
        }
        Ok(tail(&String::from_utf8_lossy(&kept), max_bytes))
    }

    /// A POST that changes nothing.
    pub async fn query<T: DeserializeOwned>(&self, url: Url, body: Value) -> Result<T> {
        let ask = async || {
            self.text_of(self.send(Method::POST, &url, Some(&body), None).await?)
                .await
        };
        parse(&self.patiently(ask).await?, &url)
    }

    pub async fn write<T: DeserializeOwned>(
        &self,
        method: Method,
        url: Url,
        body: Value,
    ) -> Result<T> {
        let next_write = *self.next_write.lock();
        sleep_until(next_write).await;
        let sent = self.send(method, &url, Some(&body), None).await;
        self.put_off_writing();
        parse(&self.text_of(sent?).await?, &url)
    }

    /// Has the next write wait as if there had just been one.
    pub fn put_off_writing(&self) {
        *self.next_write.lock() = Instant::now() + self.write_gap;
    }

    async fn patiently<T, F: Future<Output = Result<T>>>(&self, work: impl Fn() -> F) -> Result<T> {
        match self.patience {
            Some(patience) => patience.retry(work).await,
            None => work().await,
        }
    }

    async fn page(&self, url: &Url) -> Result<Page> {
        self.patiently(|| self.try_page(url)).await
    }

    async fn try_page(&self, url: &Url) -> Result<Page> {
        let known = self.pages.lock().get(url).cloned();
        let etag = known.as_ref().and_then(|page| page.etag.as_deref());
        let response = self.send(Method::GET, url, None, etag).await?;
        if let Some(page) = known.filter(|_| response.status() == StatusCode::NOT_MODIFIED) {
            return Ok(page);
        }
        let links = text_in(response.headers(), "link").unwrap_or("");
        let next = regex!(r#"<([^>]*)>;\s*rel="next""#).captures(links);
        let page = Page {
            next: next.map(|found| found[1].into()),
            etag: text_in(response.headers(), "etag").map(String::from),
            text: self.text_of(response).await?,
        };
        if page.etag.is_some() {
            self.pages.lock().insert(url.clone(), page.clone());
        }
        Ok(page)
    }

    async fn send(
        &self,
        method: Method,
        url: &Url,
        body: Option<&Value>,
        etag: Option<&str>,
    ) -> Result<Response> {
        tracing::debug!(%method, path = url.path(), "asking the forge");
        let mut request = self.client.request(method.clone(), url.clone());
        if let Some(body) = body {
            request = request.json(body);
        }
        if let Some(etag) = etag {
            request = request.header(header::IF_NONE_MATCH, etag);
        }
        let response = request
            .send()
            .await
            .map_err(|error| self.unreachable(error))?;
        let status = response.status();
        if status.is_success() || status == StatusCode::NOT_MODIFIED {
            return Ok(response);
        }

        let headers = response.headers().clone();
        let message = message_in(&self.text_of(response).await?);
        match limit_wait(status, &headers, &message, Timestamp::now()) {
            Some(wait) if status.is_server_error() => {
                Err(self.unavailable(status.to_string(), Some(wait)))
            }
            Some(wait) => Err(self.unavailable("its rate limit is reached".into(), Some(wait))),
            None if status.is_server_error() => Err(self.unavailable(status.to_string(), None)),
            None => Err(Error::ForgeRefused {
                request: format!("{method} {}", url.path()),
                status: status.as_u16(),
                message,
            }),
        }
    }

    async fn text_of(&self, response: Response) -> Result<String> {
        response
            .text()
            .await
            .map_err(|error| self.unreachable(error))
    }

    fn unreachable(&self, error: reqwest::Error) -> Error {
        let error = error.without_url();
        let mut cause: &dyn std::error::Error = &error;
        while let Some(deeper) = cause.source() {
            cause = deeper;
        }
        self.unavailable(cause.to_string(), None)
    }

    fn unavailable(&self, cause: String, wait: Option<Duration>) -> Error {
        Error::ForgeUnavailable {
            host: self.base.authority().into(),
            cause,
            wait,
        }
    }
}

pub fn with_query(mut url: Url, pairs: &[(&str, &str)]) -> Url {
    url.query_pairs_mut().extend_pairs(pairs);
    url
}

pub fn unless_absent<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Ok(found) => Ok(Some(found)),
        Err(Error::ForgeRefused {
            status: 404 | 410, ..
        }) => Ok(None),
        Err(error) => Err(error),
    }
}

/// For what a token may well lack the right to.
pub fn unless_refused<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(Error::ForgeRefused { status: 403, .. }) => Ok(None),
        other => unless_absent(other),
    }
}

fn text_in<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

/// How long the forge wants to be left alone, if this answer says that it does.
fn limit_wait(
    status: StatusCode,
    headers: &HeaderMap,
    message: &str,
    now: Timestamp,
) -> Option<Duration> {
    let stated = text_in(headers, "retry-after").and_then(|text| retry_after(text, now));
    if stated.is_some() || !matches!(status.as_u16(), 403 | 429) {
        return stated;
    }
    if text_in(headers, "x-ratelimit-remaining") == Some("0")
        && let Some(Ok(reset)) = text_in(headers, "x-ratelimit-reset").map(str::parse::<i64>)
    {
        // The limit is by the hour, whatever this machine's clock says.
        let seconds = reset.saturating_sub(now.as_second()).clamp(0, 3600) + 1;
        return Some(Duration::from_secs(seconds.unsigned_abs()));
    }
    let is_limit = status == StatusCode::TOO_MANY_REQUESTS || message.contains("rate limit");
    is_limit.then_some(UNSTATED_LIMIT)
}

fn message_in(body: &str) -> String {
    let Ok(error) = serde_json::from_str::<Value>(body) else {
        return "no reason is given".into();
    };
    let parts = [&error["message"], &error["errors"][0]["message"]];
    let message = Vec::from_iter(parts.into_iter().filter_map(Value::as_str)).join(": ");
    head(one_line(&message).trim_end_matches('.'), MAX_MESSAGE_BYTES)
}

fn parse<T: DeserializeOwned>(text: &str, url: &Url) -> Result<T> {
    // An answer with status 204 has no body.
    let json = if text.is_empty() { "null" } else { text };
    serde_json::from_str(json).map_err(|error| not_understood(url, &error.to_string()))
}

fn too_many_pages(url: &Url) -> Error {
    not_understood(url, &format!("it has over {MAX_PAGES} pages"))
}

fn not_understood(url: &Url, cause: &str) -> Error {
    Error::Forge(format!(
        "the forge's answer for {} cannot be used: {}",
        url.path(),
        head(&one_line(cause), MAX_MESSAGE_BYTES)
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_limit_is_told_from_a_refusal() {
        let now = Timestamp::from_second(1000).unwrap();
        let used_up = [
            ("x-ratelimit-remaining", "0"),
            ("x-ratelimit-reset", "1100"),
        ];
        let some_left = [("x-ratelimit-remaining", "7"), used_up[1]];
        for (status, headers, message, expected) in [
            (
                403,
                &[("retry-after", "5"), used_up[0], used_up[1]][..],
                "",
                Some(5),
            ),
            (403, &used_up, "", Some(101)),
            (429, &some_left, "", Some(60)),
            (
                403,
                &some_left,
                "You have exceeded a secondary rate limit",
                Some(60),
            ),
            (403, &some_left, "Resource not accessible", None),
            (404, &used_up, "", None),
            (503, &[("retry-after", "9")], "", Some(9)),
        ] {
            let pair =
                |(name, value): &(&str, &str)| (name.parse().unwrap(), value.parse().unwrap());
            let headers = headers.iter().map(pair).collect();
            let wait = limit_wait(
                StatusCode::from_u16(status).unwrap(),
                &headers,
                message,
                now,
            );
            assert_eq!(wait.map(|wait| wait.as_secs()), expected, "{headers:?}");
        }
    }
}

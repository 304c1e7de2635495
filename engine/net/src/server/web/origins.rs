//! The pages that may open a session.

use url::Url;

use crate::error::NetError;

const ANY: &str = "*";

/// In the form in which browsers name them.
pub(in crate::server) struct Origins(Vec<String>);

impl Origins {
    pub fn new(listed: &[String]) -> Result<Self, NetError> {
        listed.iter().map(|text| normalize(text)).collect::<Result<_, _>>().map(Self)
    }

    /// An error is what the page is told.
    pub fn check(&self, origin: &str) -> Result<(), String> {
        match self.0.iter().any(|own| own == ANY || own == origin) {
            true => Ok(()),
            false => Err(format!("the server's web_origins do not list this page's, `{origin}`")),
        }
    }
}

fn normalize(text: &str) -> Result<String, NetError> {
    let is_bare = |url: &Url| url.path() == "/" && url.query().or(url.fragment()).is_none();
    match Url::parse(text) {
        _ if text == ANY => Ok(text.into()),
        Ok(url) if url.origin().is_tuple() && is_bare(&url) && !text.contains(ANY) => {
            Ok(url.origin().ascii_serialization())
        }
        _ => Err(NetError::Invalid(format!(
            "web_origins has `{text}`: write a scheme, a whole host and perhaps a port, like \
             `https://example.com`, or `*` for every page"
        ))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_origin_matches_however_it_is_written_and_no_other_does() {
        let origins = Origins::new(&["HTTPS://Example.com:443/".into()]).unwrap();
        assert_eq!(origins.check("https://example.com"), Ok(()));
        for other in ["http://example.com", "https://example.com.test", "https://example.com:1", ""]
        {
            assert!(origins.check(other).is_err(), "{other}");
        }
        for mistake in ["example.com", "localhost:80", "https://a.test/game", "https://*.a.test"] {
            assert!(Origins::new(&[mistake.into()]).is_err(), "{mistake}");
        }
    }
}

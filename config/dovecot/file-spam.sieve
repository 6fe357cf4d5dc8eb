# At delivery: what filterd has flagged goes to Junk, unless the user's or the site's rules have filed it.
# This is not a report.
require ["fileinto", "mailbox"];

if header :is "X-Spam-Flag" "YES" {
  fileinto :create "Junk";
}

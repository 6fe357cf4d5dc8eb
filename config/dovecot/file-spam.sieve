# At delivery: what filterd has flagged goes to Junk. This is not a report.
require ["fileinto", "mailbox"];

if header :is "X-Spam-Flag" "YES" {
  fileinto :create "Junk";
  stop;
}

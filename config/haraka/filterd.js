// filterd for Haraka. Copy this to plugins/, and name it in config/plugins on the line after `spamassassin`.
// That plugin can add and remove only X-Spam- fields, and removes none from a message that gets no verdict.

const SPAM_FIELDS = ['Flag', 'Status', 'Level', 'Score', 'Bar'].map((name) => `X-Spam-${name}`)

exports.hook_data_post = function (next, { transaction }) {
  if (!transaction) return next()
  const reply = transaction.notes.spamassassin?.headers ?? {}
  const stale = ['X-Filterd', 'X-Spam-Filterd']
  if (!reply.Filterd) stale.push('X-Spam', ...SPAM_FIELDS)
  if ('Status' in reply) stale.push('X-Spam') // with `action: observe` it belongs to another filter
  for (const name of stale) transaction.remove_header(name)
  transaction.add_leading_header('X-Filterd', reply.Filterd ?? 'unscored')
  next()
}

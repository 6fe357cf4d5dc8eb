-- filterd as Rspamd's learner. Install as /etc/rspamd/plugins.d/filterd.lua; docs/rspamd.md has the other steps.
--
-- filterd's verdict becomes FILTERD_SPAM or FILTERD_HAM, and Rspamd's Bayes is then not asked.
-- What Rspamd's controller is told to learn is passed on to filterd.

local http = require 'rspamd_http'
local logger = require 'rspamd_logger'
local lua_mime = require 'lua_mime'
local ucl = require 'ucl'

local SCAN_TIMEOUT = 5 -- seconds, within Rspamd's 8 for a whole scan
local REPORT_TIMEOUT = 40 -- filterd gives up after 30
local RETRY = 2
local MOST_WAITING = 256 * 1024 * 1024 -- bytes of reports

local settings = rspamd_config:get_all_opt('filterd') or {}
if not (settings.url and settings.password) then
  logger.errx(rspamd_config, 'the filterd section needs url and password')
  return
end

local function take_verdict(task, reply)
  local symbols = reply.symbols
  if symbols.FILTERD_OUTGOING then
    return
  end
  lua_mime.modify_headers(task, {
    remove = { ['X-Filterd'] = 0 },
    add = { ['X-Filterd'] = { value = reply.milter.add_headers['X-Filterd'], order = 1 } },
  })
  if reply.is_skipped or symbols.FILTERD_OBSERVING or symbols.FILTERD_UNTRAINED then
    return
  end
  task:cache_set('filterd_has_judged', true)
  local score = string.format('%.1f', reply.score)
  if symbols.FILTERD_SPAM then
    task:insert_result('FILTERD_SPAM', 1, score)
  elseif symbols.FILTERD_HAM then
    task:insert_result('FILTERD_HAM', math.min(1, 1 - reply.score / reply.required_score), score)
  else
    task:insert_result('FILTERD_UNSURE', 1, score)
  end
end

-- A sender must not escape the scan by an address that HTTP forbids.
local function header_value(address)
  return address and (address.addr:gsub('%c', '?'):sub(1, 1000))
end

local function scan(task)
  task:cache_set('filterd_has_seen', true) -- so that autolearning, if it is on, makes no report
  local client, sender = task:get_from_ip(), (task:get_from('smtp') or {})[1]
  local recipients = {}
  for _, recipient in ipairs(task:get_recipients('smtp') or {}) do
    table.insert(recipients, header_value(recipient))
  end
  http.request({
    task = task,
    url = settings.url .. '/checkv2',
    body = task:get_content(),
    timeout = SCAN_TIMEOUT,
    headers = {
      IP = client and client:is_valid() and client:to_string() or nil,
      From = header_value(sender),
      Rcpt = recipients,
      User = task:get_user(),
    },
    callback = function(failure, status, body)
      local parser = ucl.parser()
      if failure or status ~= 200 or not parser:parse_string(body) then
        task:insert_result('FILTERD_FAIL', 1, failure or tostring(status))
      else
        take_verdict(task, parser:get_object())
      end
    end,
  })
end

-- Reports wait here while filterd is down, and go one at a time, so that a correction cannot overtake its mistake.
local waiting, waiting_bytes, is_sending, is_failing = {}, 0, false, false

local function send_reports(ev_base)
  local report = waiting[1]
  if is_sending or not report then
    return
  end
  is_sending = true
  local has_begun = http.request({
    config = rspamd_config,
    ev_base = ev_base,
    url = settings.url .. report.path,
    body = report.message,
    timeout = REPORT_TIMEOUT,
    headers = { Password = settings.password, User = report.user },
    callback = function(failure, status, body)
      is_sending = false
      if failure or status == 503 then
        if not is_failing then
          logger.errx(rspamd_config, 'reports wait for filterd: %s', failure or body)
        end
        is_failing = true
        return
      elseif status ~= 200 then
        logger.errx(rspamd_config, 'filterd has refused a report: %s', body)
      end
      is_failing, waiting_bytes = false, waiting_bytes - #table.remove(waiting, 1).message
      send_reports(ev_base)
    end,
  })
  is_sending = is_sending and has_begun
end

-- The classifier's learn_condition, which is the one hook that Rspamd has in learning.
local function learn(task, is_spam)
  if task:cache_get('filterd_has_seen') then -- Rspamd may ask once for each class
    return true
  end
  task:cache_set('filterd_has_seen', true)
  local message = tostring(task:get_content())
  if waiting_bytes + #message > MOST_WAITING then
    return false, 'too many reports wait for filterd'
  end
  local user = task:get_request_header('Deliver-To') or task:get_request_header('User')
  local path = is_spam and '/learnspam' or '/learnham'
  table.insert(waiting, { path = path, message = message, user = user and tostring(user) })
  waiting_bytes = waiting_bytes + #message
  send_reports(task:get_ev_base())
  return true
end

rspamd_config:add_on_load(function(_, ev_base)
  rspamd_config:add_periodic(ev_base, RETRY, function()
    send_reports(ev_base)
    return true
  end)
end)

local check = rspamd_config:register_symbol({ name = 'FILTERD_CHECK', type = 'callback', callback = scan })
for name, score in pairs({ FILTERD_SPAM = 5.1, FILTERD_HAM = -3, FILTERD_UNSURE = 0, FILTERD_FAIL = 0 }) do
  rspamd_config:register_symbol({ name = name, type = 'virtual', parent = check, score = score, group = 'statistics' })
end

rspamd_plugins.filterd = { learn = learn }

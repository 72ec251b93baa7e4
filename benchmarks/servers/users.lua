-- For wrk. The arguments are a file of user ids, and the mean pause between requests in ms.
local requests, pause = {}, 0

function init(args)
  for user in io.lines(args[1]) do
    requests[#requests + 1] = wrk.format("GET", "/recommend?k=10&user=" .. user)
  end
  pause = tonumber(args[2])
  if pause == 0 then delay = nil end
end

function request()
  return requests[math.random(#requests)]
end

function delay()
  return math.floor(-pause * math.log(1 - math.random()))
end

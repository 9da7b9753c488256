// Attention in Unity, from `streamgaze monitor ... --publish ws`. Add it to any GameObject.
// This script has not been compiled or run: it follows the protocol in docs/triggers.md.
// WebGL builds have no ClientWebSocket; use the class in jspsych_thought_probe.html there.

using System;
using System.IO;
using System.Net.WebSockets;
using System.Text;
using System.Threading;
using System.Threading.Tasks;
using UnityEngine;
using UnityEngine.Events;

public class UnityAttention : MonoBehaviour
{
    [Tooltip("On another machine, such as a headset, use the printed address with its token.")]
    public string address = "ws://127.0.0.1:8766";
    public UnityEvent<string> onChange = new UnityEvent<string>();
    [Tooltip("Attention has turned inward.")]
    public UnityEvent onCue = new UnityEvent();

    // "external", "internal" or "unknown". It is never more than a second old.
    public string State => Time.realtimeSinceStartup - heard < 1f ? trigger : "unknown";

    [Serializable] class Incoming { public string type, state, trigger; public bool cue; }
    [Serializable] class Outgoing { public string marker; }

    readonly SemaphoreSlim sending = new SemaphoreSlim(1);
    ClientWebSocket socket;
    string trigger = "unknown";
    float heard;

    // Unity resumes each await on its main thread, so listeners may touch the scene.
    async void Start()
    {
        while (this != null)
        {
            try
            {
                using (socket = new ClientWebSocket())
                {
                    await socket.ConnectAsync(new Uri(address), CancellationToken.None);
                    while (socket.State == WebSocketState.Open) Take(await Receive());
                }
            }
            catch (Exception error) { Debug.LogWarning($"streamgaze: {error.Message}"); }
            await Task.Delay(1000);
        }
    }

    public async void Mark(string label)
    {
        var bytes = Encoding.UTF8.GetBytes(JsonUtility.ToJson(new Outgoing { marker = label }));
        await sending.WaitAsync();
        try
        {
            await socket.SendAsync(
                new ArraySegment<byte>(bytes), WebSocketMessageType.Text, true, CancellationToken.None);
        }
        catch (Exception error) { Debug.LogWarning($"Marker {label} was lost: {error.Message}"); }
        finally { sending.Release(); }
    }

    async Task<string> Receive()
    {
        var buffer = new ArraySegment<byte>(new byte[4096]);
        var whole = new MemoryStream();
        WebSocketReceiveResult part;
        do
        {
            part = await socket.ReceiveAsync(buffer, CancellationToken.None);
            whole.Write(buffer.Array, 0, part.Count);
        } while (!part.EndOfMessage);
        return Encoding.UTF8.GetString(whole.ToArray());
    }

    void Take(string json)
    {
        if (json.Length == 0) return;
        var message = JsonUtility.FromJson<Incoming>(json);
        if (message.type == "prediction") (trigger, heard) = (message.trigger, Time.realtimeSinceStartup);
        if (message.type == "change") onChange.Invoke(message.state);
        if (message.type == "change" && message.cue) onCue.Invoke();
    }

    void OnDestroy() => socket?.Abort();
}
